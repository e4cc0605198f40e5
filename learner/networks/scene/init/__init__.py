"""How a network is first fitted to a sample of pairs: `scene.py` and `poses.py`."""
