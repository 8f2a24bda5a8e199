"""Choosing a report's plots, and drawing them."""
