about: The sort ladder with the stream on and off, and each cache config
sweep:
  kernel: [sort_8_scatter, sort_8_a, sort_8, sort_8_cub, sort_8_pairs, sort_8_pairs_cub]
  stream: [true, false]
  cache: [PREFER_NONE, PREFER_L1, PREFER_SHARED, PREFER_EQUAL]
