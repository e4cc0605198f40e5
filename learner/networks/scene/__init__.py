"""The sprite tracker: sprites in front of scenery, for a camera that stands still."""
