"""Compilers, their cache, and the signatures of what they compiled."""
