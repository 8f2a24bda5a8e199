"""Composition and sweep expansion. This part alone imports Hydra."""
