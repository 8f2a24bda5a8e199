defaults: [family: gemm]
about: Patches of C in registers, fed through a pipeline in shared memory; on Hopper, by the FP64 tensor cores
source: gemm/gemm.cu
params: {tile_m: 128, tile_n: 128, tile_k: 16, stages: 3, tensor_cores: true}
let:
  on_tensor_cores: tensor_cores and cc == 90
  # On tensor cores, smaller tiles fill more SMs; but a large product of doubles needs whole ones, or L2 falls behind.
  few_tiles: ceil_div(m, tile_m) * ceil_div(n, tile_n) < 2 * sm_count
  height: tile_m // 2 if on_tensor_cores and (few_tiles or dtype == float32) else tile_m
  width: max(tile_n // 2, 64) if on_tensor_cores and few_tiles else tile_n
  depth: tile_k if on_tensor_cores else tile_k * 4 // itemsize
  threads: height * width // (32 if on_tensor_cores else 64)
  packed: k * itemsize % 16 == 0 and n * itemsize % 16 == 0
require:
  max(m, n, k) < 2**31: the dimensions are ints
  height == next_pow2(height) >= 32 and width == next_pow2(width) >= 64: a warp covers up to 32x64 of C
  tile_k == next_pow2(tile_k) >= 8 and stages >= 2: one slice is read while another is multiplied
  min(height, width) * depth * itemsize >= 16 * threads: each thread loads 16 bytes
  width * itemsize <= 16 * threads: the threads must span a row of B
  threads <= (512 if on_tensor_cores else 2048 // itemsize): the threads must fit their registers
  on_tensor_cores or 2 * depth * itemsize * (height + width + 4) <= 48K: the slices must fit in static shared memory
steps:
  - when: on_tensor_cores
    launch: gemm_tensor<dtype, height, width, depth, stages, packed>
    block: threads
    grid: ceil_div(m, height) * ceil_div(n, width)
    shared: stages * (height * (depth + 4) * itemsize + depth * (width * itemsize + 32))
    args: [a, b, c, m, n, k]
  - when: not on_tensor_cores
    launch: gemm<dtype, height, width, depth, packed>
    block: threads
    grid: ceil_div(m, height) * ceil_div(n, width)
    args: [a, b, c, m, n, k]
