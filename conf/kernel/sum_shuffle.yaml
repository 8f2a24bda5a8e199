defaults: [family: sum]
about: Sums in registers, then warp shuffles and one atomic a block
source: sum/sum_shuffle.cu
let:
  depth: ceil_div(n, grid * block) + 10 + grid
require:
  block % 32 == 0: shuffles need whole warps
steps:
  - zero: total
  - launch: sum_shuffle<dtype, acc>
    grid: min(ceil_div(n, block), sm_count * ceil_div(2048, block))
    grid_stride: true
    args: [x, total, n]
