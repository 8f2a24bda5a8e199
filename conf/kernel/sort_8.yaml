defaults: [family: sort_8]
about: Counts the keys, scans the counts and fills each run; no key is moved
source: sort_8/sort_8.cu
default: {block: 512}
params: {loads: 4, stores: 2, threads_per_sm: 1024}
require:
  block % 32 == 0: the counters and the scan need whole warps
buffers:
  counts: {role: scratch, shape: [256], dtype: uint64}
steps:
  - zero: counts
  - name: count
    launch: histogram<uint64, block, loads>
    grid: min(ceil_div(n, 16 * block * loads), sm_count * ceil_div(threads_per_sm, block))
    # Each block has 32 KiB of counters; PREFER_L1 would leave room for one block an SM.
    cache: PREFER_NONE
    args: [keys, counts, n]
  - launch: fill<block, stores>
    grid: ceil_div(n, 4 * block * stores)
    args: [counts, sorted, n]
