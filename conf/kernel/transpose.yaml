defaults: [family: transpose]
about: A 64x64 tile, with all of a thread's loads in flight and blocks in the output's order
source: transpose/transpose.cu
default: {block: 512}
params: {tile: 64}
require:
  block % tile == 0 and tile * tile % block == 0: the block must cover the tile in whole rows
  tile * (tile + 1) * itemsize <= 48K: the tile must fit in static shared memory
steps:
  - launch: transpose<dtype, block, tile>
    grid: ceil_div(rows, tile) * ceil_div(cols, tile)
    args: [a, transposed, rows, cols]
