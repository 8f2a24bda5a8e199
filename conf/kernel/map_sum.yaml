defaults: [family: map_sum]
about: Fused into the tuned sum, so the terms are never stored
source: map_sum/map_sum.cu
default: {block: 1024}
params: {loads: 4, threads_per_sm: 2048}
let:
  per_round: 16 // itemsize * loads
  depth: per_round + ceil_div(n, grid * block * per_round) + ceil_div(grid, block) + 20 + 4
require:
  block % 32 == 0: shuffles need whole warps
buffers:
  partials: {role: scratch, shape: [grid]}
steps:
  - launch: map_sum<dtype, block, loads>
    grid: min(ceil_div(2 * n, block * per_round), sm_count * ceil_div(threads_per_sm, block))
    grid_stride: true
    args: [a, partials, total, n]
