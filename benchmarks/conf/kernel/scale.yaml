about: y = 2x, for measuring the harness
source: scale.cu
dtypes: [float32]
default: {size: 16M, emulator_size: 4K, block: 256}
params: {items: 1}
let: {again: 0}   # the share of the work that is done twice, to make a slower kernel of it
defines: {BLOCK: block, ITEMS: items}
buffers:
  x: {role: in}
  y: {role: out}
steps:
  - launch: scale
    grid: ceil_div(n, block * items)
    args: [x, y, n]
  - launch: scale
    when: again > 0
    grid: ceil_div(n * again // 1, block * items)
    args: [x, y, n]
reference: scale.py:reference
tolerance: exact
bytes: 2 * n * itemsize
