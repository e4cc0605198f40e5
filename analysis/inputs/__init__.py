"""What a study is made of: the episodes, and the model that is run on them."""
