source: row_mean.cu
dims: [rows, cols]
dtypes: [float32, float16]
default: {size: 64x256}
buffers:
  x: {role: in, shape: [rows, cols]}
  mean: {role: out, shape: [rows]}
steps:
  - {launch: row_mean<dtype>, block: 32, grid: rows, args: [x, mean, rows, cols]}
reference: references.py:row_mean
