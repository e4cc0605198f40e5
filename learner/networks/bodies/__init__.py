"""The tracker for filmed things: bodies that turn, bend, touch and look alike."""
