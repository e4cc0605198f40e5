"""What `collect.video` reads: clips, and their labels."""
