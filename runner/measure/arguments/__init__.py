"""From a step's arguments to the bytes of its function's parameters."""
