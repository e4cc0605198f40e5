"""The general network, whose variables the gate finds. docs/model.md walks through it."""
