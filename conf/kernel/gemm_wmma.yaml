defaults: [family: gemm]
about: Tensor cores through wmma, a slice at a time
source: gemm/gemm_wmma.cu
dtypes: [float16, bfloat16]
let: {packed: k % 8 == 0 and n % 8 == 0}
require:
  max(m, n, k) < 2**31: the dimensions are ints
  dtype == float16 or cc >= 80: tensor cores take bfloat16 from Ampere on
steps:
  - launch: gemm_wmma<dtype, packed>
    block: 256
    grid: ceil_div(m, 128) * ceil_div(n, 128)
    args: [a, b, c, m, n, k]
