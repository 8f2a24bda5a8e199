"""What the worker knows of PyTorch, Triton, CuPy and Numba. It imports one only for a point that needs it."""
