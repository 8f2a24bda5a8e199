defaults: [family: sort_8_pairs]
about: A stable split in shared memory, ranked by ballots, then coalesced stores
source: sort_8_pairs/sort_8_pairs.cu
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
  by_group: {role: scratch, shape: [256, groups], dtype: uint32}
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
  - name: scatter
    launch: scatter_pairs<block>
    grid: segments
    args: [keys, values, within_group, by_group, totals, sorted_keys, sorted_values, group_size, n]
