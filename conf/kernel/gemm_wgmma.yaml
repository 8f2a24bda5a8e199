defaults: [family: gemm]
about: Hopper's wgmma, fed by tensor maps, in blocks that stay for tile after tile
source: gemm/hopper/gemm_wgmma.cuh
dtypes: [float16, bfloat16]
params: {tile_n: 0}   # 128, 192 or 256; with 0, the one whose turns take least
choose:
  tile:
    least: turns * cost
    among:
      wide:   {width: 256, cost: 1}
      middle: {width: 192, cost: 0.8}
      square: {width: 128, cost: 0.6}
let:
  # A cluster of two blocks takes 256 rows of C.
  pairs: ceil_div(m, 256) * ceil_div(n, tile_n or width)
  turns: ceil_div(pairs, sm_count // 2)
require:
  cc == 90: wgmma is Hopper's
  k % 8 == 0 and n % 8 == 0: a tensor map's rows are multiples of 16 bytes
  max(m, n, k) < 2**31: the dimensions are ints
  tile_n == 0 or tile_n % 64 == 0 and 128 <= tile_n <= 256: a tile is two to four panels wide
steps:
  - launch: gemm_wgmma<dtype, tile_n or width>
    block: 288
    grid: 2 * ceil_div(pairs, turns)
    cluster: 2
    shared: 224K
    args:
      - {tensor_map: a, shape: [1, m, k], box: [1, 128, 64], swizzle: 128}
      - {tensor_map: b, shape: [1, k, n], box: [1, 64, 64], swizzle: 128}
      - {tensor_map: c, box: [16, 64], swizzle: 128}
      - m
      - n
      - k
