source: magnitude.cu
default: {size: 16K}
buffers:
  x: {role: in, dtype: int32}
  y: {role: out, dtype: int64}
steps:
  - {launch: magnitude, args: [x, y, n]}
reference: references.py:magnitude
