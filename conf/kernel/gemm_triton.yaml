defaults: [family: gemm]
about: In Triton; float32 by a transpose of B and three TF32 products
dtypes: [float32, float16, bfloat16]
params: {tile_m: 128, stages: 3}
let:
  tile_n: 128 if dtype == float32 else 256
  tile_k: 128 // itemsize
computes_in: "'tf32' if dtype == float32 else dtype"
require:
  tile_m == next_pow2(tile_m) >= 16: a tile's sides are powers of two, from 16
  max(m * k, k * n, m * n) < 2**31: its offsets are ints
  cc >= 80: Triton's products need Ampere's tensor cores
steps:
  - python: gemm/gemm_triton.py:multiply
