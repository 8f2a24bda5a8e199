"""The process that alone opens a device: serving, its handle, the GPU's lock, and the tools that watch it."""
