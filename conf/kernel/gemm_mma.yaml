defaults: [family: gemm]
about: Tensor cores through mma and ldmatrix, behind a pipeline of asynchronous copies
source: gemm/gemm_mma.cu
dtypes: [float16, bfloat16]
params: {tile_k: 32, stages: 3}
let: {packed: k % 8 == 0 and n % 8 == 0}
require:
  max(m, n, k) < 2**31: the dimensions are ints
  dtype == float16 or cc >= 80: tensor cores take bfloat16 from Ampere on
  tile_k == next_pow2(tile_k) >= 16 and stages >= 2: one slice is read while another is multiplied
steps:
  - launch: gemm_mma<dtype, 128, 128, tile_k, stages, packed>
    block: 256
    grid: ceil_div(m, 128) * ceil_div(n, 128)
    shared: stages * tile_k * 256 * itemsize
    args: [a, b, c, m, n, k]
