source: layer_norm.cu
dims: [rows, cols]
default: {size: 16x1024, block: 128}
buffers:
  x: {role: in, shape: [rows, cols]}
  y: {role: out, shape: [rows, cols]}
steps:
  - {launch: layer_norm, grid: rows, args: [x, y, rows, cols]}
reference: references.py:layer_norm
