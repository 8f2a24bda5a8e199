"""What the runner itself does on a GPU: timing, setting the state of L2, comparing, and reading sensors."""
