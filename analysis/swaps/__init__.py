"""The swap test, and the readers that tell it which value of a factor a picture shows."""
