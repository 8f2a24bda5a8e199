about: The sum ladder by dtype and size, and map_sum, against the CPU
stream: true
sweep:
  - kernel: [sum_tree, sum_unrolled, sum_shuffle, sum, sum_cub]
    dtype: [float32, float64, int32]
    size: [1M, 10M, 128M]
  - kernel: [map_sum_staged, map_sum]
    dtype: [float32, float64]
    size: [1M, 10M]
