# Each kernel gives its `depth`, as in the sum family.
dtypes: [float32, float64]
default: {size: 10M, emulator_size: 64K}
let:
  error: depth * 2**-24 if dtype == float32 else (depth + 40) * 2**-53
buffers:
  a: {role: in, shape: [n], init: uniform}
  total: {role: out, shape: [1]}
reference: map_sum/reference.py:reference
cpu: map_sum/reference.py:cpu
# atol is for a few values near -0.2, where the two terms, each about 0.02, cancel.
tolerance: {rtol: error, atol: error / 8}
bytes: n * itemsize
flops: 5 * n
