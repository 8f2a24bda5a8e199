"""A point's inputs, and the user's Python."""
