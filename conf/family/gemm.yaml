dims: [m, n, k]
dtypes: [float32, float64, float16, bfloat16]
default: {size: 1024x2048x512, emulator_size: 144x272x80}
let:
  roundoff: 2**-52 if dtype == float64 else 2**-24   # twice float64's, as its reference rounds too
buffers:
  a: {role: in, shape: [m, k], init: uniform}
  b: {role: in, shape: [k, n], init: uniform}
  c: {role: out, shape: [m, n]}
reference: gemm/reference.py:reference
cpu: gemm/reference.py:cpu
# k additions, each rounding a sum that is on average half the result. atol is for inputs of either sign,
# whose results may be near 0; TF32 arithmetic misses it tenfold and more with init=normal.
# 16-bit types are summed in float32, and may then be off by one of their own steps.
tolerance:
  rtol: (k / 2 + 2) * roundoff + (2**-10 if dtype == float16 else 2**-7 if dtype == bfloat16 else 0)
  atol: 8 * k * roundoff
bytes: (m * k + k * n + m * n) * itemsize
flops: 2 * size
