"""Kernels that a Python program gives as objects: a dict, or the arguments of `bench`."""
