about: Driver launch, runtime launch, tuned and cuBLAS, singly and over 100 launches back to back
stream: true
sweep:
  kernel: [gemm_tile, gemm_tile_runtime, gemm, gemm_cublas]
  dtype: [float32, float64]
  timing.batch: [1, 100]
