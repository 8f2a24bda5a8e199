"""Lets code that was written for a GPU run on the emulator: PyTorch's and Triton's view of the device."""
