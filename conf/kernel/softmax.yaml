defaults: [family: softmax]
about: Each row stays in the registers of a few warps, between its one read and its one write
source: softmax/softmax.cu
default: {block: 256}
params: {loads: 4}
let:
  width: 16 // itemsize if cols * itemsize % 16 == 0 else 1
  wanted: min(max(next_pow2(ceil_div(cols, loads * width)), 32), 1024)
  threads: max(block, wanted)
  lanes: wanted if threads % wanted == 0 else threads
require:
  cols < 2**30: a row is counted in 32 bits
  block % 32 == 0: the block must be whole warps
steps:
  - launch: softmax<dtype, width, loads>
    grid: ceil_div(rows * lanes, threads)
    block: threads
    args: [x, y, rows, cols, lanes]
