"""The scene network's initialisation from a sample of pairs. `fit.py` runs the steps."""
