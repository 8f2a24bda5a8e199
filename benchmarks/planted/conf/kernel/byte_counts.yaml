source: byte_counts.cu
default: {size: 16K}
buffers:
  keys: {role: in, dtype: uint8}
  counts: {role: out, shape: [256], dtype: uint32}
steps:
  - zero: counts
  - {launch: byte_counts, block: 256, grid: 2, args: [keys, counts, n]}
reference: references.py:byte_counts
