"""The GPU backend, on PyCUDA."""
