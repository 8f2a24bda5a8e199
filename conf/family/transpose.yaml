dims: [rows, cols]
dtypes: [float32, float64]
default: {size: 8192x8192, emulator_size: 272x208}
buffers:
  a: {role: in, shape: [rows, cols], init: uniform}
  transposed: {role: out, shape: [cols, rows]}
reference: transpose/reference.py:reference
tolerance: exact
bytes: 2 * size * itemsize
