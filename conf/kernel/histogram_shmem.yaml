defaults: [family: histogram]
about: Atomics on 256 counters in shared memory
source: histogram/histogram_shmem.cu
steps:
  - zero: counts
  - launch: histogram_shmem
    grid: min(ceil_div(n, block), sm_count * ceil_div(2048, block))
    grid_stride: true
    args: [keys, counts, n]
