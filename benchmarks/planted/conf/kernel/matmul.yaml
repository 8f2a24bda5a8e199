source: matmul.cu
dims: [m, n, k]
default: {size: 64x64x64}
buffers:
  a: {role: in, shape: [m, k]}
  b: {role: in, shape: [k, n]}
  c: {role: out, shape: [m, n]}
steps:
  - launch: matmul
    block: 16x16
    grid: ["ceil_div(n, 16)", "ceil_div(m, 16)"]
    args: [a, b, c, m, n, k]
reference: references.py:matmul
