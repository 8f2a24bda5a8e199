source: add_bias.cu
dims: [rows, cols]
default: {size: 16x1024, block: 128}
buffers:
  x: {role: in, shape: [rows, cols]}
  bias: {role: in, shape: [cols]}
  y: {role: out, shape: [rows, cols]}
steps:
  - {launch: add_bias, grid: rows, args: [x, bias, y, rows, cols]}
reference: references.py:add_bias
