"""Reading a factor from a picture, as learned from real frames and never from the model."""
