about: Transpose bandwidth and time against matrix size
stream: true
sweep:
  kernel: [transpose_tile, transpose_big_block, transpose]
  size: geomspace(1024, 8192, 192, 16)
