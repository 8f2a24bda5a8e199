defaults: [family: gemm]
about: The quickest way for the dtype, the size and the GPU; on Hopper, wgmma for 16-bit types and for split float32
source: gemm/gemm.cu
computes_in: float16 if splits else dtype
# They tune the tiled kernels, so changing one turns wgmma off.
# With shrink, the tile is the largest that may be used; without, the only one.
params: {tile_m: 128, tile_n: 128, tile_k: 32, stages: 3, tensor_cores: true, shrink: true}

# `by_wgmma` and `splits` say whether Hopper's own kernels run, with a `wgmma_tile`. Otherwise, and after a split that
# was refused, a tiled kernel does: on the first `unit` that applies, with the `tile` whose estimated time is least.
choose:
  # What a tiled kernel multiplies with. It holds `slices` of A and B, each as deep along k as `room` allows.
  unit:
    among:
      mma:
        when: itemsize == 2
        slices: stages
        deepest: tile_k
        room: 227K
      fp64:
        when: tensor_cores and cc == 90 and fast_fp64
        slices: stages if cut_m == 1 else stages + 1
        # Thinner slices let more blocks share an SM. The smallest tiles wait on latency instead.
        deepest: max(tile_k // 2, 8) if cut_m > 1 and height > 32 and not starves else tile_k
        room: 227K
      cores:
        slices: 2
        deepest: tile_k * 4 // itemsize
        room: 47K

  # The time is the busiest SM's. Tiles that are cut down share out more evenly, but cost more for each element.
  # A whole one has its SM to itself, so nothing hides its start and its end.
  # `waves` takes whole tiles for the rows that keep every SM equally busy, and crumbs of 32x32 for the rest.
  tile:
    least: ceil_div(tiles, sm_count) * height * width * cost + (crumbs and ceil_div(crumbs, sm_count) * 1.5K + 750K / k)
    among:
      whole:   {cut_m: 1, cut_n: 1, cost: 1 + 8 * itemsize / k, when: whole_fits or not shrinks}
      waves:   {cut_m: 1, cut_n: 1, cost: 1 + 8 * itemsize / k, when: whole_fits and shrinks and 0 < rows < m}
      quarter: {cut_m: 4, cut_n: 4, cost: 1.5, when: shrinks}
      half:    {cut_m: 2, cut_n: 2, cost: 1.1, when: shrinks}
      narrow:  {cut_m: 2, cut_n: 4, cost: 1.2, when: shrinks}

  # A cluster of wgmma's takes 256 rows of C. Split float32 has registers for only the narrower of its tiles.
  wgmma_tile:
    least: ceil_div(pairs, sm_count // 2) * wgmma_cost
    among:
      wide:   {wgmma_width: 256, wgmma_cost: 1, when: not splits}
      square: {wgmma_width: 128, wgmma_cost: 0.6}

let:
  # Which way.
  has_wgmma: cc == 90 and tile_m == tile_n == 128 and tile_k == 32 and stages == 3 and tensor_cores and shrink
  packed: k * itemsize % 16 == 0 and n * itemsize % 16 == 0
  by_wgmma: has_wgmma and itemsize == 2 and packed
  splits: has_wgmma and dtype == float32 and spans == 1 and k >= 512 and min(m, n) >= 256 and m * n >= 900K

  # The chosen tile.
  shrinks: shrink and unit == 'fp64'
  whole_fits: tile_m * tile_n <= 16K and min(tile_m, tile_n) >= 32 and max(tile_m, tile_n) <= 256
  height: tile_m if cut_m == 1 else max(tile_m // cut_m, 32)
  width: tile_n if cut_n == 1 else max(tile_n // cut_n, 32)
  depth: min(deepest, max(next_pow2(room // (slices * (height + width) * itemsize) + 1) // 2, 8)) if shrink else deepest
  threads: height * width // 64 if unit == 'cores' else max(height * width // 64, height, width, 128)

  # How tiles cover C. A deep product with too few of them for the SMs is cut into spans of k too.
  across: ceil_div(n, width)
  rows: m // height * across // sm_count * sm_count // across * height if tile == 'waves' else m
  tiles: ceil_div(rows, height) * across
  crumbs: ceil_div(m - rows, 32) * ceil_div(n, 32)
  span: k if cut_m == 1 or k < 1024 or tiles >= 0.75 * sm_count else ceil_div(k, 32 * min(2 * sm_count // tiles, k // 256)) * 32
  spans: ceil_div(k, span)
  # A thin product is bound by memory, and one block on an SM keeps few loads in flight.
  starves: min(m, n) <= 8 * itemsize and tiles * spans <= sm_count

  # For wgmma: as few blocks as take no more turns, and the planes' rows in whole lines of 128 bytes.
  pairs: ceil_div(m, 256) * ceil_div(n, wgmma_width)
  blocks: 2 * ceil_div(pairs, ceil_div(pairs, sm_count // 2))
  parts: min(next_pow2(k / 512), 8)
  k_pitch: ceil_div(k, 64) * 64
  n_pitch: ceil_div(n, 64) * 64

require:
  max(m, n, k) < 2**31: the dimensions are ints
  itemsize > 2 or tensor_cores and depth >= 16: 16-bit types go to the tensor cores, 16 of k at a time
  dtype != bfloat16 or cc >= 80: tensor cores take bfloat16 from Ampere on
  height == next_pow2(height) >= 32 and width == next_pow2(width) >= 32: a tile's sides are powers of two, from 32
  tile_k == next_pow2(tile_k) >= 8 and stages >= 2: one slice is read while another is multiplied
  threads <= (2048 // itemsize if unit == 'cores' else 256): the threads must fit their registers
  unit != 'cores' or width >= 64: a warp covers 32x64 of C
  unit != 'cores' or min(height, width) * depth * itemsize >= 16 * threads: each thread loads 16 bytes
  unit != 'cores' or width * itemsize <= 16 * threads: the threads must span a row of B
  unit != 'cores' or 2 * depth * itemsize * (height + width + 4) <= 48K: the slices must fit in static shared memory

buffers:
  partials: {role: scratch, shape: [spans * m * n if spans > 1 else 1], dtype: float64}
  a_planes: {role: scratch, shape: [2 * m * k_pitch if splits else 1], dtype: float16}
  b_planes: {role: scratch, shape: [2 * k * n_pitch if splits else 1], dtype: float16}
  # The lines' exponents, then their scores.
  a_lines: {role: scratch, shape: [(m + 32) * 2 if splits else 1], dtype: int32}
  b_lines: {role: scratch, shape: [(n + 32) * 2 if splits else 1], dtype: int32}
  is_done: {role: scratch, shape: [1], dtype: int32}

steps:
  - when: by_wgmma
    launch: gemm_wgmma<dtype, wgmma_width>
    block: 288
    grid: blocks
    cluster: 2
    shared: 224K
    args:
      - {tensor_map: a, shape: [1, m, k], box: [1, 128, 64], swizzle: 128}
      - {tensor_map: b, shape: [1, k, n], box: [1, 64, 64], swizzle: 128}
      - {tensor_map: c, box: [16, 64], swizzle: 128}
      - m
      - n
      - k
  - when: unit == 'mma' and not by_wgmma
    launch: gemm_mma<dtype, height, width, depth, slices, packed>
    block: threads
    grid: tiles
    shared: slices * depth * (height + width) * itemsize
    args: [a, b, c, m, n, k]

  - when: splits
    launch: split<packed>
    block: 512
    grid: parts * (ceil_div(m, 32) + ceil_div(n, 32))
    cluster: parts
    args:
      - a
      - b
      - &of_a {values: a_planes, exponents: a_lines, scores: a_lines + m + 32}
      - &of_b {values: b_planes, exponents: b_lines, scores: b_lines + n + 32}
      - m
      - n
      - k
      - ceil_div(k, 128 * parts) * 128
  - when: splits
    launch: gemm_split<wgmma_width>
    block: 288
    grid: blocks
    cluster: 2
    shared: 192K
    args:
      - {tensor_map: a_planes, shape: [2, m, k], strides: [m * k_pitch, k_pitch, 1], box: [2, 128, 64], swizzle: 128}
      - {tensor_map: b_planes, shape: [2, k, n], strides: [k * n_pitch, n_pitch, 1], box: [2, 64, 64], swizzle: 128}
      - *of_a
      - *of_b
      - c
      - m
      - n
      - k
      - is_done

  # After a split that sufficed, these end at once.
  - when: unit == 'fp64' and spans == 1
    launch: gemm_tensor<dtype, dtype, height, width, depth, slices, packed, splits>
    block: threads
    grid: tiles
    shared: slices * depth * (height + width) * itemsize
    args: [a, b, c, rows, n, k, k, is_done]
  - when: crumbs > 0
    name: crumbs
    launch: gemm_tensor<dtype, dtype, 32, 32, 32, 4, packed, splits>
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
    launch: add_spans<dtype>
    block: 128
    grid: ceil_div(m * n, 128)
    args: [partials, c, m * n, spans]
  - when: unit == 'cores'
    launch: gemm<dtype, height, width, depth, packed, splits>
    block: threads
    grid: tiles
    args: [a, b, c, m, n, k, is_done]
