defaults: [family: transpose]
about: A large tile, with all of a thread's loads in flight and aligned writes in the output's order
source: transpose/transpose.cu
default: {block: 512}
params: {tile: 64, length: 64, align_bytes: 64}
let:
  # Left at these defaults, a small matrix takes 32x32 tiles, which share it more evenly among the SMs.
  # Its rows go to the grid's y, which stops at 65,535.
  is_small: size * itemsize < 28M and rows <= 1M and block == 512 and tile == length == align_bytes == 64
  # Rows of whole 32-byte sectors need no shifting.
  align: 1 if rows * itemsize % 32 == 0 else (32 if is_small else align_bytes) // itemsize
require:
  block % tile == 0 and block % length == 0 and tile * length % block == 0: the block must cover the tile in whole rows
  align_bytes >= itemsize and length * itemsize % align_bytes == 0: each piece of a row must start on a boundary
  (length + align - 1) * (tile + 1) * itemsize <= 48K: the tile must fit in static shared memory
steps:
  - when: is_small
    launch: transpose_small<dtype, 256, 32, 32, align>
    block: 256
    grid: ["ceil_div(cols, 32)", "ceil_div(rows + align - 1, 32)"]
    args: [a, transposed, rows, cols]
  - when: not is_small
    launch: transpose<dtype, block, tile, length, align>
    grid: ceil_div(rows + align - 1, length) * ceil_div(cols, tile)
    args: [a, transposed, rows, cols]
