defaults: [family: histogram]
about: A ballot on each bit and a popcount, with no atomics in the loop
source: histogram/histogram_popc.cu
require:
  block % 32 == 0: it works in whole warps
steps:
  - zero: counts
  - launch: histogram_popc<8>
    grid: min(ceil_div(n, block), sm_count * ceil_div(2048, block))
    grid_stride: true
    args: [keys, counts, n]
