defaults: [family: gemm]
about: For up to 16 rows; B goes straight from global memory to the FP64 tensor cores
source: gemm/hopper/gemm_few_rows.cuh
dtypes: [float32, float64]
default: {size: 16x4096x4096, emulator_size: 9x272x80}
# `parts` blocks share each strip of B, along k. With 0, a param is chosen so that each SM gets about 512 threads.
params: {threads: 0, parts: 0}
let:
  strips: ceil_div(n * itemsize, 128)
  room: max(next_pow2(512 * sm_count // strips + 1) // 2, 128)
  own_threads: threads or min(room, 512)
  own_parts: parts or (1 if room <= 512 else min(max(room // 1024, 2), 4))
require:
  cc == 90: its instruction and its clusters are Hopper's
  m <= 16: a warp holds all the rows
  k * itemsize % 16 == 0 and n * itemsize % 16 == 0: it loads 16 bytes at a time
  max(n, k) < 2**31: the dimensions are ints
  own_threads % 32 == 0 and own_threads <= 512: the threads must be whole warps, and fit their registers
steps:
  - launch: gemm_few_rows<dtype, ceil_div(m, 8), 4 if itemsize == 8 or own_threads == 512 else 2, own_threads>
    block: own_threads
    grid: [strips, own_parts]
    cluster: [1, own_parts]
    shared: own_threads * ceil_div(m, 8) * 256 // itemsize
    args: [a, b, c, m, n, k]
