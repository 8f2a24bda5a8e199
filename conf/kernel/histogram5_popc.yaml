defaults: [family: histogram5]
about: Counts the low 5 bits by ballots and a popcount, one bin a lane
source: histogram/histogram_popc.cu
require:
  block % 32 == 0: it works in whole warps
steps:
  - zero: counts
  - launch: histogram_popc<5>
    grid: min(ceil_div(n, block), sm_count * ceil_div(2048, block))
    grid_stride: true
    args: [keys, counts, n]
