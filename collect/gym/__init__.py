"""Frames from any gymnasium environment that renders."""
