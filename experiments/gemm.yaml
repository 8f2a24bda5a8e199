about: Both ways to launch, singly and 100 times back to back; then the rungs of tensor cores, Triton and cuBLAS
stream: true
sweep:
  - kernel: [gemm_tile, gemm_tile_runtime, gemm, gemm_cublas]
    dtype: [float32, float64]
    timing.batch: [1, 100]
  - {kernel: [gemm_rounds_once, gemm_triton], dtype: float32}
  - {kernel: [gemm_tile, gemm_wmma, gemm_mma, gemm, gemm_triton, gemm_cublas], dtype: [float16, bfloat16]}
