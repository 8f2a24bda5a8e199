defaults: [family: gemm]
about: Patches of C in registers, fed through a pipeline in shared memory; on Hopper, by the FP64 tensor cores
source: gemm/gemm.cu
# With shrink, the tile is the largest that may be used; without, the only one.
params: {tile_m: 128, tile_n: 128, tile_k: 32, stages: 3, tensor_cores: true, shrink: true}
let:
  on_tensor_cores: tensor_cores and cc == 90 and fast_fp64

  # Smaller tiles share out more evenly among the SMs, but cost more for each element. A cost is the busiest SM's.
  # A whole tile has its SM to itself, so nothing hides its start and end.
  half_m: max(tile_m // 2, 32)
  half_n: max(tile_n // 2, 32)
  quarter_m: max(tile_m // 4, 32)
  quarter_n: max(tile_n // 4, 32)
  whole_cost: ceil_div(ceil_div(m, tile_m) * ceil_div(n, tile_n), sm_count) * tile_m * tile_n * (1 + 8 * itemsize / k)
  half_cost: ceil_div(ceil_div(m, half_m) * ceil_div(n, half_n), sm_count) * half_m * half_n * 1.1
  narrow_cost: ceil_div(ceil_div(m, half_m) * ceil_div(n, quarter_n), sm_count) * half_m * quarter_n * 1.2
  quarter_cost: ceil_div(ceil_div(m, quarter_m) * ceil_div(n, quarter_n), sm_count) * quarter_m * quarter_n * 1.5
  least_cost: min(half_cost, narrow_cost, quarter_cost)
  whole_fits: tile_m * tile_n <= 16K and min(tile_m, tile_n) >= 32 and max(tile_m, tile_n) <= 256
  shrunk: shrink and on_tensor_cores and (least_cost < whole_cost or not whole_fits)
  height: tile_m if not shrunk else quarter_m if least_cost == quarter_cost else half_m
  width: tile_n if not shrunk else half_n if least_cost == half_cost else quarter_n

  # Thinner slices let more blocks share an SM; the smallest tiles wait on latency, and keep theirs.
  slices: 2 if not on_tensor_cores else stages + 1 if shrunk else stages
  tensor_depth: max(tile_k // 2, 8) if shrunk and height > 32 else tile_k
  asked_depth: tensor_depth if on_tensor_cores else tile_k * 4 // itemsize
  room: (227K if on_tensor_cores else 47K) // (slices * (height + width) * itemsize)
  depth: min(asked_depth, max(next_pow2(room + 1) // 2, 8)) if shrink else asked_depth

  # A deep product with too few tiles for the SMs is split along k too.
  tiles: ceil_div(m, height) * ceil_div(n, width)
  wanted_spans: min(2 * sm_count // tiles, k // 256) if shrunk and k >= 1024 and tiles < 0.75 * sm_count else 1
  span: min(ceil_div(k, 32 * wanted_spans) * 32, k)
  spans: ceil_div(k, span)

  warp_n: min(width // 2, 64)
  warp_m: min(height // 2, 2048 // warp_n, 64)
  threads: height * width // (warp_m * warp_n // 32 if on_tensor_cores else 64)
  packed: k * itemsize % 16 == 0 and n * itemsize % 16 == 0
require:
  max(m, n, k) < 2**31: the dimensions are ints
  height == next_pow2(height) >= 32 and width == next_pow2(width) >= 32: a tile's sides are powers of two, from 32
  tile_k == next_pow2(tile_k) >= 8 and stages >= 2: one slice is read while another is multiplied
  threads <= (256 if on_tensor_cores else 2048 // itemsize): the threads must fit their registers
  on_tensor_cores or width >= 64: a warp covers 32x64 of C
  on_tensor_cores or min(height, width) * depth * itemsize >= 16 * threads: each thread loads 16 bytes
  on_tensor_cores or width * itemsize <= 16 * threads: the threads must span a row of B
  on_tensor_cores or 2 * depth * itemsize * (height + width + 4) <= 48K: the slices must fit in static shared memory
buffers:
  partials: {role: scratch, shape: [spans * m * n if spans > 1 else 1], dtype: float64}
steps:
  - when: on_tensor_cores and spans == 1
    launch: gemm_tensor<dtype, dtype, height, width, depth, warp_m, warp_n, slices, packed>
    block: threads
    grid: tiles
    shared: slices * depth * (height + width) * itemsize
    args: [a, b, c, m, n, k, k]
  - when: spans > 1
    launch: gemm_tensor<dtype, float64, height, width, depth, warp_m, warp_n, slices, packed>
    block: threads
    grid: [tiles, spans]
    shared: slices * depth * (height + width) * itemsize
    args: [a, b, partials, m, n, k, span]
  - when: spans > 1
    launch: add_spans<dtype>
    block: 128
    grid: ceil_div(m * n, 128)
    args: [partials, c, m * n, spans]
  - when: not on_tensor_cores
    launch: gemm<dtype, height, width, depth, packed>
    block: threads
    grid: tiles
    args: [a, b, c, m, n, k]
