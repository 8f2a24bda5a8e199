source: argmax.cu
dims: [rows, cols]
default: {size: 128x128, block: 128}
buffers:
  x: {role: in, shape: [rows, cols]}
  best: {role: out, shape: [rows]}
  place: {role: out, shape: [rows], dtype: int32}
steps:
  - {launch: argmax, grid: "ceil_div(rows, block)", args: [x, best, place, rows, cols]}
reference: references.py:argmax
