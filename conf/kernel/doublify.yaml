about: a *= 2, in place
source: doublify/doublify.cu
dtypes: [float32, float64]
default: {size: 128M, emulator_size: 64K}
params: {loads: 1}
buffers:
  a: {role: inout, shape: [n], init: uniform}
steps:
  - launch: doublify<dtype, loads>
    grid: ceil_div(n * itemsize, 16 * block * loads)
    args: [a, n]
reference: doublify/reference.py:reference
tolerance: exact
bytes: 2 * n * itemsize
flops: n
