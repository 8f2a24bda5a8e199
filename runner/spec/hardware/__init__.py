"""A device, and the GPUs that the emulator can stand for."""
