defaults: [family: gemm]
about: An 8x8 patch of C in each thread's registers, fed from double-buffered shared memory
source: gemm/gemm.cu
params: {tile_m: 128, tile_n: 128, slice_bytes: 64}
let:
  tile_k: slice_bytes // itemsize
  threads: tile_m * tile_n // 64
  packed: k * itemsize % 16 == 0 and n * itemsize % 16 == 0
require:
  max(m, n, k) < 2**31: the dimensions are ints
  tile_m == next_pow2(tile_m) >= 32 and tile_n == next_pow2(tile_n) >= 64: a warp covers 32x64 of C
  slice_bytes == next_pow2(slice_bytes) and min(tile_m, tile_n) * slice_bytes >= 16 * threads: each thread loads 16 bytes
  tile_n * itemsize <= 16 * threads <= 32K // itemsize: the threads must span a row of B, and fit their registers
  2 * slice_bytes * (tile_m + tile_n + 4) <= 48K: the slices must fit in static shared memory
steps:
  - launch: gemm<dtype, tile_m, tile_n, tile_k, packed>
    block: threads
    grid: ceil_div(m, tile_m) * ceil_div(n, tile_n)
    args: [a, b, c, m, n, k]
