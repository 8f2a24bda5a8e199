defaults: [family: histogram]
about: CUB's DeviceHistogram::HistogramEven
baseline: true
source: histogram/histogram_cub.cu
let:
  index: int32 if n < 2**31 else int64   # CUB is faster with 32-bit offsets
setup:
  - {call: prepare<index>, args: [keys, counts, n]}
steps:
  - {call: count<index>, args: [keys, counts, n]}
teardown:
  - call: free_workspace
