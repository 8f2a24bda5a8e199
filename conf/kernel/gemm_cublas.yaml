defaults: [family: gemm]
about: cuBLAS's gemm, without TF32, and summing 16-bit types in float32
baseline: true
source: gemm/gemm_cublas.cu
link: [cublas]
require:
  max(m, n, k) < 2**31: the dimensions are ints
setup:
  - call: create_handle
steps:
  - call: multiply<dtype>
    args: [a, b, c, m, n, k]
teardown:
  - call: destroy_handle
