dtypes: [float32, float64, int32]
default: {size: 128M, emulator_size: 64K}
buffers:
  a: {role: in, shape: [n], init: uniform}
  b: {role: out, shape: [n]}
reference: copy/reference.py:reference
tolerance: exact
bytes: 2 * n * itemsize
