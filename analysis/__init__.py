"""A run and shards in, answers out. Start from `analysis.study.Study`."""
