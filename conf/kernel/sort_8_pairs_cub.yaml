defaults: [family: sort_8_pairs]
about: CUB's DeviceRadixSort::SortPairs
baseline: true
source: sort_8_pairs/sort_8_pairs_cub.cu
let:
  index: int32 if n < 2**31 else int64   # CUB is faster with 32-bit offsets
setup:
  - {call: prepare<index>, args: [keys, sorted_keys, values, sorted_values, n]}
steps:
  - {call: sort_pairs<index>, args: [keys, sorted_keys, values, sorted_values, n]}
teardown:
  - call: free_workspace
