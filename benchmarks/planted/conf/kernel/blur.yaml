source: blur.cu
dims: [rows, cols]
default: {size: 128x128, block: 16x16}
buffers:
  x: {role: in, shape: [rows, cols]}
  y: {role: out, shape: [rows, cols]}
steps:
  - launch: blur
    grid: ["ceil_div(cols, block_x)", "ceil_div(rows, block_y)"]
    args: [x, y, rows, cols]
reference: references.py:blur
