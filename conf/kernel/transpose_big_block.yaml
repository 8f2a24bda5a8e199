defaults: [family: transpose]
about: A 16x16 block moves a 32x32 tile
source: transpose/transpose_big_block.cu
steps:
  - launch: transpose_big_block<dtype>
    block: 16x16
    grid: ceil_div(rows, 32) * ceil_div(cols, 32)
    args: [a, transposed, rows, cols]
