defaults: [family: sort_8]
about: CUB's DeviceRadixSort::SortKeys, then a pass that widens the keys
baseline: true
source: sort_8/sort_8_cub.cu
let:
  index: int32 if n < 2**31 else int64   # CUB is faster with 32-bit offsets
buffers:
  narrow: {role: scratch, shape: [n]}
setup:
  - {call: prepare<index>, args: [keys, narrow, n]}
steps:
  - {call: sort_keys<index>, args: [keys, narrow, n]}
  - launch: widen<256, 4>
    block: 256
    grid: ceil_div(n, 4 * 256 * 4)
    cache: PREFER_NONE
    args: [narrow, sorted, n]
teardown:
  - call: free_workspace
