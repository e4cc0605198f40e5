"""The body network's initialisation from runs of frames. `fit.py` runs the steps."""
