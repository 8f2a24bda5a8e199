defaults: [family: softmax]
about: In Triton, with a program for each row
params: {longest: 16K}   # the most values that a program holds at once
let:
  tile: min(next_pow2(cols), longest)
  warps: min(max(tile // 512, 1), 16)
require:
  longest == next_pow2(longest): a tile is a power of two
steps:
  - python: softmax/softmax_triton.py:softmax
