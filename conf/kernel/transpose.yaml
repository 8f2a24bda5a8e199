defaults: [family: transpose]
about: A large tile, with all of a thread's loads in flight and aligned writes in the output's order
source: transpose/transpose.cu
default: {block: 512}
params: {tile: 64, length: 64, align_bytes: 64}
let:
  # Left at these defaults, a small matrix takes half of each, which shares it more evenly among the SMs.
  cut: 2 if size < 6M and block == 512 and tile == length == align_bytes == 64 else 1
  threads: block // cut
  # Rows of whole 32-byte sectors need no shifting.
  align: 1 if rows * itemsize % 32 == 0 else align_bytes // cut // itemsize
require:
  block % tile == 0 and block % length == 0 and tile * length % block == 0: the block must cover the tile in whole rows
  align_bytes >= itemsize and length * itemsize % align_bytes == 0: each piece of a row must start on a boundary
  (length + align - 1) * (tile + 1) * itemsize <= 48K: the tile must fit in static shared memory
steps:
  - launch: transpose<dtype, threads, tile // cut, length // cut, align>
    block: threads
    grid: ceil_div(rows + align - 1, length // cut) * ceil_div(cols, tile // cut)
    args: [a, transposed, rows, cols]
