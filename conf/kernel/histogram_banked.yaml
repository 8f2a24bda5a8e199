defaults: [family: histogram]
about: A counter for each lane, so that there are no bank conflicts
source: histogram/histogram_banked.cu
default: {block: 512}
require:
  block % 32 == 0: it works in whole warps
steps:
  - zero: counts
  - launch: histogram_banked
    grid: min(ceil_div(n, 4 * block), sm_count * ceil_div(2048, block))
    grid_stride: true
    args: [keys, counts, n]
