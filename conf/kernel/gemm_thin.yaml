defaults: [family: gemm]
about: wgmma on the transposed product, with k divided so that every SM keeps loading
source: [gemm/hopper/gemm_thin.cuh, gemm/add_spans.cuh]
dtypes: [float16, bfloat16]
# The `splits` blocks of a cluster share a tile's k. So do `spans` clusters, whose sums a second launch adds.
# A param of 0 is chosen below.
params: {tile_m: 0, tile_n: 0, cluster_m: 0, cluster_n: 0, splits: 0, spans: 0, stages: 0}

# The slowest of the busiest SM, the memory and L2 decides. A tile is only as high as m needs.
# Where `deep` is 0, k is cut into spans instead, one for each SM that the tiles would leave idle.
choose:
  tile:
    least: (sm_us**4 + memory_us**4 + l2_us**4)**0.25 + ends_us
    among:
      64x64:     {high: 64,  wide: 64,  deep: 1, abreast: 1}
      64x128x3:  {high: 64,  wide: 128, deep: 3, abreast: 1}
      64x192:    {high: 64,  wide: 192, deep: 1, abreast: 1}
      96x64x6:   {high: 96,  wide: 64,  deep: 6, abreast: 1}
      96x128:    {high: 96,  wide: 128, deep: 1, abreast: 1}
      96x192:    {high: 96,  wide: 192, deep: 1, abreast: 1}
      128x64:    {high: 128, wide: 64,  deep: 1, abreast: 1}
      128x64x2:  {high: 128, wide: 64,  deep: 2, abreast: 1}
      128x64x8:  {high: 128, wide: 64,  deep: 8, abreast: 1}
      128x192x4: {high: 128, wide: 192, deep: 4, abreast: 1}
      128x256:   {high: 128, wide: 256, deep: 1, abreast: 1}
      192x192:   {high: 192, wide: 192, deep: 1, abreast: 1, when: m > 384}
      256x64x3:  {high: 256, wide: 64,  deep: 3, abreast: 1}
      256x128:   {high: 256, wide: 128, deep: 1, abreast: 1}
      four_low:  {high: 64,  wide: 192, deep: 1, abreast: 4, when: m > 64}
      four_slim: {high: 192, wide: 64,  deep: 1, abreast: 4, when: m > 64}
      four_deep: {high: 256, wide: 128, deep: 2, abreast: 4, when: m > 64}
      slim_spans: {high: 128, wide: 64,  deep: 0, abreast: 1}
      wide_spans: {high: 128, wide: 128, deep: 0, abreast: 1, when: 3 * tiles <= sm_count}

let:
  rows: ceil_div(m, ceil_div(m, high))
  height: tile_m or (96 if 64 < rows <= 96 else 192 if 128 < rows <= 192 else max(next_pow2(rows), 8))
  width: tile_n or wide
  tiles: ceil_div(m, height) * ceil_div(n, width)
  slices: ceil_div(k, 64)
  in_cluster: min(splits or deep or 1, slices)
  useful_spans: 1 if deep else min(sm_count // tiles, max(slices // 32, 32))
  clusters: max(min(spans or useful_spans, slices // in_cluster), 1)
  parts: in_cluster * clusters
  per_thread: 4 if m * n >= 128K else 1   # of the second launch
  # Tiles side by side share their loads of A, and tiles one below the other those of B.
  across: cluster_n or (abreast if height % (8 * abreast) == 0 and abreast * in_cluster * max(cluster_m, 1) <= 8 else 1)
  has_pairs: clusters == 1 and ceil_div(m, height) % 2 == 0 and (n > m or height <= width)
  down: cluster_m or (2 if has_pairs and in_cluster <= 3 and across * in_cluster <= 4 else 1)
  together: across * down * in_cluster

  # A cluster must lie within one group of SMs, so larger ones leave some SMs out.
  usable_sms: sm_count * (1 if together <= 2 else 0.775 if together == 6 else 0.89 if together == 3 else 0.91)
  per_sm: ceil(tiles * parts / usable_sms)
  slice_bytes: (height + width) * 128
  sums_bytes: height * (width + 4) * 4
  resident: max(min(per_sm, 4, 228K // (max(3 * slice_bytes, sums_bytes) + 2K)), 1)
  ring: stages or min((228K // resident - 2K) // slice_bytes, max(ceil_div(slices, parts), 2), 24)

  # Fitted to times on an H100.
  sm_us: per_sm * ceil_div(slices, parts) * (1.09e-5 * height * width + 1.6e-4 * height + 6.3e-4 * width)
  memory_us: 6.33e-7 * (m + n) * k * (1 + 0.08 * max(1 - tiles * parts / sm_count, 0))
  l2_rows: tiles * parts * ceil_div(slices, parts) * (height / across**0.1 + width / down)
  l2_us: l2_rows * (8e-6 if clusters > 1 else 1.02e-5)
  sums_us: per_sm * height * width * (1.1e-4 if in_cluster > 1 else 8.1e-5)
  second_launch_us: max(2.4, 2.1e-4 * height * width) if clusters > 1 else 0
  ends_us: sums_us + 1.76 * ceil_div(per_sm, resident) + second_launch_us

require:
  cc == 90: wgmma is Hopper's
  k % 8 == 0 and n % 8 == 0: a tensor map's rows are multiples of 16 bytes
  max(n, k) < 2**31 and m <= 65535 * height and parts <= 65535: the dimensions must fit ints and the grid
  height == next_pow2(height) >= 8 or height == 96 or height == 192: wgmma.cuh has only these shapes
  width % 64 == 0 and max(height, width) <= 256 and height * width <= 36K: the sums must fit their registers
  down == next_pow2(down) and height % (8 * across) == 0: a block's share of a slice is a multiple of 8 rows
  together <= 8: a cluster has at most 8 blocks
  2 <= ring <= 24: one slice is read while another is multiplied
buffers:
  partials: {role: scratch, shape: [clusters * m * n if clusters > 1 else 1], dtype: float32}
steps:
  - when: clusters == 1
    launch: gemm_thin<dtype, dtype, height, width, across, down, in_cluster>
    <<: &shape
      block: 2 * width + 128
      grid: ["across * ceil_div(n, across * width)", "down * ceil_div(m, down * height)", parts]
      cluster: [across, down, in_cluster]
      shared: max(ring * slice_bytes, sums_bytes)
    args:
      - &a {tensor_map: a, shape: [1, m, k], box: [1, height // across, 64], swizzle: 128}
      - &b {tensor_map: b, shape: [1, k, n], box: [1, 64 // down, 64], swizzle: 128}
      - c
      - m
      - n
      - slices // parts
      - slices % parts
      - ring
  - when: clusters > 1
    launch: gemm_thin<dtype, float32, height, width, across, down, in_cluster>
    <<: *shape
    args: [*a, *b, partials, m, n, slices // parts, slices % parts, ring]
  - when: clusters > 1
    launch: add_spans<float32, dtype, clusters, per_thread>
    block: 128 * per_thread
    grid: ceil_div(m * n, block * per_thread)
    args: [partials, c, m * n]
