defaults: [family: transpose]
about: A padded 16x16 tile in shared memory
source: transpose/transpose_tile.cu
steps:
  - launch: transpose_tile<dtype>
    block: 16x16
    grid: ceil_div(rows, 16) * ceil_div(cols, 16)
    args: [a, transposed, rows, cols]
