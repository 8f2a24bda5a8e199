about: a += s, in place, with a grid-stride loop; grid=132 block=1024 is the classic launch
source: add_scalar/add_scalar.cu
dtypes: [int32]
default: {size: 128M, emulator_size: 64K}
params: {loads: 2}
let: {s: 7}
buffers:
  a: {role: inout, shape: [n], init: uniform}
steps:
  - launch: add_scalar<loads>
    grid: ceil_div(n, 4 * block * loads)
    grid_stride: true
    args: [a, s, n]
reference: add_scalar/reference.py:reference
bytes: 2 * n * itemsize
