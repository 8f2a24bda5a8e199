"""The machines that run a binary. They are given numbers, never YAML."""
