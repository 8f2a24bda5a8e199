defaults: [family: gemm]
about: Without tensor cores; each thread keeps an 8x8 patch of C in registers
source: gemm/gemm_cores.cuh
dtypes: [float32, float64]
# tile_k counts floats, so doubles get half as many. With shrink, they are fewer still if they would not fit.
params: {tile_m: 128, tile_n: 128, tile_k: 32, shrink: true}
let:
  packed: k * itemsize % 16 == 0 and n * itemsize % 16 == 0
  fitting: max(next_pow2(47K // (2 * (tile_m + tile_n) * itemsize) + 1) // 2, 8)
  depth: min(tile_k * 4 // itemsize, fitting) if shrink else tile_k * 4 // itemsize
  threads: tile_m * tile_n // 64
  stands_by: false   # true after gemm_split, which says in is_done that nothing is left to do
require:
  max(m, n, k) < 2**31: the dimensions are ints
  tile_m == next_pow2(tile_m) >= 32 and tile_n == next_pow2(tile_n) >= 64: a warp covers 32x64 of C
  tile_k == next_pow2(tile_k) >= 8: a slice's depth is a power of two, from 8
  threads <= 2048 // itemsize: the threads must fit their registers
  min(tile_m, tile_n) * depth * itemsize >= 16 * threads: each thread loads 16 bytes
  tile_n * itemsize <= 16 * threads: the threads must span a row of B
  2 * depth * itemsize * (tile_m + tile_n + 4) <= 48K: the slices must fit in static shared memory
buffers:
  is_done: {role: scratch, shape: [1], dtype: int32}
steps:
  - launch: gemm_cores<dtype, tile_m, tile_n, depth, packed, stands_by>
    block: threads
    grid: ceil_div(m, tile_m) * ceil_div(n, tile_n)
    args: [a, b, c, m, n, k, is_done]
