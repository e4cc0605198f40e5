"""What `collect.faces` draws: models of heads, and their pictures."""
