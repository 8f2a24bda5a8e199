source: scan.cu
default: {size: 4K}
buffers:
  x: {role: in, dtype: int16}
  y: {role: out, dtype: int64}
steps:
  - {launch: scan, grid: 1, args: [x, y, n]}
reference: references.py:scan
