defaults: [family: gemm]
about: 16x16 tiles in shared memory, launched by the driver API
source: gemm/gemm_tile.cu
steps:
  - launch: gemm_tile<dtype>
    block: 16x16
    grid: ceil_div(m, 16) * ceil_div(n, 16)
    args: [a, b, c, m, n, k]
