defaults: [family: gemm]
about: The same kernel as gemm_tile, launched by the runtime API's <<<>>>
source: gemm/gemm_tile_runtime.cu
steps:
  - call: launch_gemm_tile<dtype>
    args: [ceil_div(m, 16) * ceil_div(n, 16), a, b, c, m, n, k]
