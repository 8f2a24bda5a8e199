"""Reads nvcc's PTX, and translates a kernel to C: one statement an instruction, and one local a register."""
