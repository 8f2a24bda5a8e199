defaults: [family: sort_8_pairs]
about: A stable split in shared memory, placed by atomics and checked; values in whole sectors, keys filled in
source: sort_8_pairs/sort_8_pairs.cu
default: {block: 512}
# The most keys for each thread. Longer segments give longer runs, which memory takes faster.
params: {items: 48}
let:
  # The keys that fit in a block's shared memory. A short input is cut finer, so that it reaches every SM.
  room: 24K if 90 <= cc < 120 else 18K if cc == 80 else 4K
  most: room if n >= 3 * room * sm_count else min(room, 8K)
  segment: block * min(items, max(most // block // 4 * 4, 4))
  shared: 8 * segment + 18912
  blocks_per_sm: max(min(228 * 1024 // (shared + 1024), 1024 // block), 1) if cc == 90 else 1
  segments: ceil_div(n, segment)
  stretch: ceil_div(segments, blocks_per_sm * sm_count)
  group_size: ceil_div(segments, min(4 * sm_count, 1024))
  groups: ceil_div(segments, group_size)
defines: {SEGMENT_KEYS: segment}
require:
  n < 2**32: places in the output are 32 bits wide
  block >= 256 and block % 32 == 0: a thread owns a bin, and ballots need whole warps
  segment % (4 * block) == 0: threads copy four values at a time
buffers:
  within_group: {role: scratch, shape: [segments, 256], dtype: uint32}
  by_group: {role: scratch, shape: [groups, 256], dtype: uint32}
  totals: {role: scratch, shape: [256], dtype: uint32}
steps:
  - name: count
    launch: count_segments_by_lane
    block: 256
    grid: groups
    args: [keys, within_group, by_group, group_size, n]
  - name: scan
    launch: scan_groups
    block: 32 * ceil_div(groups, 32)
    grid: 256
    args: [by_group, totals, groups]
  - name: scatter
    launch: scatter_pairs<block, blocks_per_sm, shared>
    grid: ceil_div(segments, stretch)
    shared: shared
    args: [keys, values, within_group, by_group, totals, sorted_keys, sorted_values, group_size, stretch, segments, n]
