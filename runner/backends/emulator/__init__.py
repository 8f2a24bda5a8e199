"""Runs CUDA source on the CPU: it gives verdicts, and never a GPU time."""
