"""Frames from a Minari data set."""
