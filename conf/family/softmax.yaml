dims: [rows, cols]
dtypes: [float32, float16, bfloat16]
default: {size: 16Kx1K, emulator_size: 6x520}
buffers:
  x: {role: in, shape: [rows, cols], init: normal}
  y: {role: out, shape: [rows, cols]}
reference: softmax/reference.py:reference
bytes: 2 * size * itemsize
