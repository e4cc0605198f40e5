"""A run applied to a clip: a table with a row for every frame, and a video that shows it."""
