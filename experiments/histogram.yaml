about: The histogram ladder on uniform, skewed and all-equal keys
stream: true
sweep:
  kernel: [histogram_shmem, histogram_banked, histogram_popc, histogram, histogram_cub, histogram5_popc]
  init: [uniform, skewed, zeros]
