defaults: [family: sort_8]
about: Counts for each 8192-key segment, a prefix sum, and a scatter straight to global memory
source: sort_8/sort_8_scatter.cu
default: {block: 512}
let:
  segments: ceil_div(n, 8192)
  group_size: ceil_div(segments, 1024)
  groups: ceil_div(segments, group_size)
require:
  n < 2**32: places in the output are 32 bits wide
  block == next_pow2(block) >= 128: the block must divide a segment
buffers:
  within_group: {role: scratch, shape: [segments, 256], dtype: uint32}
  by_group: {role: scratch, shape: [groups, 256], dtype: uint32}
  totals: {role: scratch, shape: [256], dtype: uint32}
steps:
  - name: count
    launch: count_segments
    block: 256
    grid: groups
    args: [keys, within_group, by_group, group_size, n]
  - name: scan
    launch: scan_groups
    block: 32 * ceil_div(groups, 32)
    grid: 256
    args: [by_group, totals, groups]
  - launch: scatter<block>
    grid: segments
    args: [keys, within_group, by_group, totals, sorted, group_size, n]
