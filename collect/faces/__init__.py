"""The paper's faces: models of heads, and their pictures."""
