defaults: [family: gemm]
about: Tensor cores through mma and ldmatrix, behind a pipeline of asynchronous copies
source: gemm/gemm_mma.cu
dtypes: [float16, bfloat16]
# With shrink, slices are made thinner than tile_k if they would not fit in shared memory.
params: {tile_m: 128, tile_n: 128, tile_k: 32, stages: 3, shrink: true}
let:
  packed: k % 8 == 0 and n % 8 == 0
  depth: min(tile_k, next_pow2(227K // (stages * (tile_m + tile_n) * itemsize) + 1) // 2) if shrink else tile_k
  threads: max(tile_m * tile_n // 64, tile_m, tile_n, 128)
require:
  max(m, n, k) < 2**31: the dimensions are ints
  dtype == float16 or cc >= 80: tensor cores take bfloat16 from Ampere on
  tile_m == next_pow2(tile_m) >= 32 and tile_n == next_pow2(tile_n) >= 32: a tile's sides are powers of two, from 32
  stages >= 2: one slice is read while another is multiplied
  tile_k == next_pow2(tile_k) and depth >= 16: tensor cores take 16 of k at a time
  threads <= 256: the threads must fit their registers
steps:
  - launch: gemm_mma<dtype, tile_m, tile_n, depth, stages, packed>
    block: threads
    grid: ceil_div(m, tile_m) * ceil_div(n, tile_n)
    shared: stages * depth * (tile_m + tile_n) * itemsize
    args: [a, b, c, m, n, k]
