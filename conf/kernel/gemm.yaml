defaults: [family: gemm]
about: Chooses the quickest of the other kernels for the dtype, the size and the GPU
# They tune gemm_mma, gemm_fp64 and gemm_cores, so changing one turns the others off.
params: {tile_m: 128, tile_n: 128, tile_k: 32, stages: 3, tensor_cores: true, shrink: true}
let:
  is_untuned: tile_m == tile_n == 128 and tile_k == 32 and stages == 3 and tensor_cores and shrink
  # gemm_wgmma's tiles would leave many SMs idle, or many of their 256 rows.
  is_thin: m * n < 10K * sm_count or m <= 192 or 256 < m <= 384 or 512 < m <= 640
  # Tiles of 192x192 would divide more evenly among the SMs. The unit is the time of a tile of 128x256.
  pairs: sm_count // 2
  bands: ceil_div(m, 256)
  of_wgmma: min(ceil_div(bands * ceil_div(n, 256), pairs), 0.8 * ceil_div(bands * ceil_div(n, 192), pairs))
  suits_squares: k >= 2K and 1.15 * ceil_div(ceil_div(m, 192) * ceil_div(n, 192), sm_count) < of_wgmma
  splits: is_untuned and k >= 512 and min(m, n) >= 256 and m * n >= 900K
  on_fp64: tensor_cores and cc == 90 and fast_fp64
require:
  itemsize > 2 or tensor_cores: 16-bit types go to the tensor cores
steps:
  - first_of:
      - {use: gemm_thin, when: is_untuned and (is_thin or suits_squares)}
      - {use: gemm_wgmma, when: is_untuned}
      - {use: gemm_mma, when: is_untuned and m <= 32, params: {tile_m: 32}}
      - {use: gemm_mma, when: is_untuned and m * n < 16K * sm_count, params: {tile_m: 64, tile_n: 64, tile_k: 64}}
      - {use: gemm_mma, when: itemsize == 2, params: [tile_m, tile_n, tile_k, stages, shrink]}
      - {use: gemm_few_rows, when: is_untuned and on_fp64 and n * itemsize >= 12 * sm_count}
      - {use: gemm_split, when: splits}
      - {use: gemm_fp64, when: itemsize > 2 and on_fp64, params: [tile_m, tile_n, tile_k, stages, shrink]}
      - {use: gemm_cores, when: itemsize > 2 and not on_fp64, params: [tile_m, tile_n, tile_k, shrink]}
