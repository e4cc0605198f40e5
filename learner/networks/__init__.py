"""Encoders with their decoders. A new one is a `Network` and a line in `catalogue.py`."""
