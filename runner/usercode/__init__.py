"""Importing and calling users' Python, and what is particular to PyTorch, Triton, CuPy and Numba."""
