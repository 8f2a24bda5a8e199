about: a = a*a/b + a/10, in place, with b = 2
source: flops/flops.cu
dtypes: [float32, float64]
default: {size: 128M, emulator_size: 64K}
params: {loads: 2}
let:
  b: 2
  roundoff: 2**-24 if dtype == float32 else 2**-52   # twice float64's, as its reference rounds too
buffers:
  a: {role: inout, shape: [n], init: uniform}
steps:
  - launch: flops<dtype, loads>
    grid: ceil_div(n * itemsize, 16 * block * loads)
    args: [a, a, b, n]
reference: flops/reference.py:reference
cpu: flops/reference.py:cpu
# atol is for a near -0.2, where the two terms, each about 0.02, cancel.
tolerance: {rtol: 3 * roundoff, atol: roundoff / 8}
bytes: 2 * n * itemsize
flops: 4 * n
