"""Models side by side, grouped over seeds."""
