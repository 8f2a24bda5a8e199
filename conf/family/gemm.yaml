dims: [m, n, k]
dtypes: [float32, float64]
default: {size: 1024x2048x512, emulator_size: 144x272x80}
let:
  roundoff: 2**-24 if dtype == float32 else 2**-52   # twice float64's, as its reference rounds too
buffers:
  a: {role: in, shape: [m, k], init: uniform}
  b: {role: in, shape: [k, n], init: uniform}
  c: {role: out, shape: [m, n]}
reference: gemm/reference.py:reference
cpu: gemm/reference.py:cpu
# k additions, each rounding a sum that is on average half the result. atol is for inputs of either sign,
# whose results may be near 0; TF32 arithmetic misses it tenfold and more with init=normal.
tolerance: {rtol: (k / 2 + 2) * roundoff, atol: 8 * k * roundoff}
bytes: (m * k + k * n + m * n) * itemsize
flops: 2 * size
