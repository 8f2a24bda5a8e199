defaults: [family: gemm]
about: On Hopper's FP64 tensor cores, for floats too, which are then rounded only once
source: [gemm/gemm_tensor.cuh, gemm/add_spans.cuh]
dtypes: [float32, float64]
# With shrink, the tile is the largest that may be used; without, the only one.
params: {tile_m: 128, tile_n: 128, tile_k: 32, stages: 3, shrink: true}

# The time is the busiest SM's. Tiles that are cut down share out more evenly, but cost more for each element.
# A whole one has its SM to itself, so nothing hides its start and its end.
# `waves` takes whole tiles for the rows that keep every SM equally busy, and crumbs of 32x32 for the rest.
choose:
  tile:
    least: ceil_div(tiles, sm_count) * height * width * cost + (crumbs and ceil_div(crumbs, sm_count) * 1.5K + 750K / k)
    among:
      whole:   {cut_m: 1, cut_n: 1, cost: 1 + 8 * itemsize / k, when: whole_fits or not shrink}
      waves:   {cut_m: 1, cut_n: 1, cost: 1 + 8 * itemsize / k, when: whole_fits and shrink and 0 < rows < m}
      quarter: {cut_m: 4, cut_n: 4, cost: 1.5, when: shrink}
      half:    {cut_m: 2, cut_n: 2, cost: 1.1, when: shrink}
      narrow:  {cut_m: 2, cut_n: 4, cost: 1.2, when: shrink}

let:
  packed: k * itemsize % 16 == 0 and n * itemsize % 16 == 0
  stands_by: false   # true after gemm_split, which says in is_done that nothing is left to do

  whole_fits: tile_m * tile_n <= 16K and min(tile_m, tile_n) >= 32 and max(tile_m, tile_n) <= 256
  height: tile_m if cut_m == 1 else max(tile_m // cut_m, 32)
  width: tile_n if cut_n == 1 else max(tile_n // cut_n, 32)
  threads: max(height * width // 64, height, width, 128)
  # Thinner slices let more blocks share an SM. The smallest tiles wait on latency instead, and so does a thin product.
  slices: stages if cut_m == 1 else stages + 1
  starves: min(m, n) <= 8 * itemsize and tiles * spans <= sm_count
  deepest: max(tile_k // 2, 8) if cut_m > 1 and height > 32 and not starves else tile_k
  depth: min(deepest, max(next_pow2(227K // (slices * (height + width) * itemsize) + 1) // 2, 8)) if shrink else deepest

  # How tiles cover C. A deep product with too few of them for the SMs is cut into spans of k too.
  across: ceil_div(n, width)
  rows: m // height * across // sm_count * sm_count // across * height if tile == 'waves' else m
  tiles: ceil_div(rows, height) * across
  crumbs: ceil_div(m - rows, 32) * ceil_div(n, 32)
  is_deep: cut_m > 1 and k >= 1024 and tiles < 0.75 * sm_count and not stands_by
  span: ceil_div(k, 32 * min(2 * sm_count // tiles, k // 256)) * 32 if is_deep else k
  spans: ceil_div(k, span)

require:
  cc == 90: its instruction is Hopper's
  max(m, n, k) < 2**31: the dimensions are ints
  height == next_pow2(height) >= 32 and width == next_pow2(width) >= 32: a tile's sides are powers of two, from 32
  tile_k == next_pow2(tile_k) >= 8 and stages >= 2: one slice is read while another is multiplied
  threads <= 256: the threads must fit their registers

buffers:
  partials: {role: scratch, shape: [spans * m * n if spans > 1 else 1], dtype: float64}
  is_done: {role: scratch, shape: [1], dtype: int32}

steps:
  - when: spans == 1
    launch: gemm_tensor<dtype, dtype, height, width, depth, slices, packed, stands_by>
    block: threads
    grid: tiles
    shared: slices * depth * (height + width) * itemsize
    args: [a, b, c, rows, n, k, k, is_done]
  - when: crumbs > 0
    name: crumbs
    launch: gemm_tensor<dtype, dtype, 32, 32, 32, 4, packed, stands_by>
    block: 128
    grid: crumbs
    shared: 4 * 32 * 64 * itemsize
    args: [a + rows * k, b, c + rows * n, m - rows, n, k, k, is_done]
  - when: spans > 1
    launch: gemm_tensor<dtype, float64, height, width, depth, slices, packed, false>
    block: threads
    grid: [tiles, spans]
    shared: slices * depth * (height + width) * itemsize
    args: [a, b, partials, m, n, k, span, null]
  - when: spans > 1
    launch: add_spans<float64, dtype, spans, 1>
    block: 128
    grid: ceil_div(m * n, 128)
    args: [partials, c, m * n]
