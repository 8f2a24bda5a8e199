defaults: [family: sum]
about: CUB's DeviceReduce::Sum
baseline: true
source: sum/sum_cub.cu
let:
  index: int32 if n < 2**31 else int64   # CUB is faster with 32-bit offsets
  # It runs at least 1024 threads on each SM, and then reduces twice over a block.
  depth: ceil_div(n, 1024 * sm_count) + 64
setup:
  - call: prepare<dtype, acc, index>
    args: [x, total, n]
steps:
  - call: reduce<dtype, acc, index>
    args: [x, total, n]
teardown:
  - call: free_workspace
