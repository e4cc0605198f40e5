"""Your own video as shards: the clips, their labels, and the stretches that they are cut into."""
