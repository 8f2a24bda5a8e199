"""Drafts a kernel's YAML and its reference from its source."""
