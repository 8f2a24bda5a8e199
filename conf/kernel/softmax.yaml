defaults: [family: softmax]
about: Each row stays in the registers of a warp or a block, between its one read and its one write
source: softmax/softmax.cu
default: {block: 256}
params: {loads: 4}
let:
  width: 16 // itemsize if cols * itemsize % 16 == 0 else 1
  lanes: 32 if cols <= 32 * loads * width else block
require:
  cols < 2**30: a row is counted in 32 bits
  block % 32 == 0: the block must be whole warps
steps:
  - launch: softmax<dtype, width, loads>
    grid: ceil_div(rows * lanes, block)
    args: [x, y, rows, cols, lanes]
