defaults: [family: histogram]
about: Conflict-free counters, fed by several 16-byte loads in flight
source: histogram/histogram.cu
default: {block: 1024}
params: {loads: 4, threads_per_sm: 2048}
require:
  block % 32 == 0: it works in whole warps
steps:
  - zero: counts
  - launch: histogram<uint32, block, loads>
    grid: min(ceil_div(n, 16 * block * loads), sm_count * ceil_div(threads_per_sm, block))
    grid_stride: true
    args: [keys, counts, n]
