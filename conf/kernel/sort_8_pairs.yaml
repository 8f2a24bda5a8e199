defaults: [family: sort_8_pairs]
about: A stable split in shared memory, ranked by atomics and checked; values in aligned runs, keys filled in
source: sort_8_pairs/sort_8_pairs.cu
default: {block: 768}
params: {items: 16}
let:
  has_room: cc == 80 or 90 <= cc < 120   # other GPUs give a block under 100 KB of shared memory
  segment: block * (items if has_room else min(items, 1024 // block * 4))
  shared: 4 * segment + 4 * max(segment + 2048, 8 * block) + 2128
  blocks_per_sm: max(min(228 * 1024 // (shared + 1024), 1536 // block), 1) if cc == 90 else 1
  segments: ceil_div(n, segment)
  group_size: ceil_div(segments, min(4 * sm_count, 1024))
  groups: ceil_div(segments, group_size)
defines: {SEGMENT_KEYS: segment}
require:
  n < 2**32: places in the output are 32 bits wide
  block >= 256 and block % 32 == 0: a thread owns a bin, and ballots need whole warps
  segment % (4 * block) == 0 and segment <= 32768: threads copy 16 bytes at a time, and a tag has a 16-bit index
buffers:
  within_group: {role: scratch, shape: [segments, 256], dtype: uint32}
  by_group: {role: scratch, shape: [256, groups], dtype: uint32}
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
    grid: segments
    shared: shared
    args: [keys, values, within_group, by_group, totals, sorted_keys, sorted_values, group_size, groups, n]
