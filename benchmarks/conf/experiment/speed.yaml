about: Each tuned kernel beside what its speed bar compares it with
stream: true
timing.budget: 1
sweep:
  - {kernel: [sort_8, sort_8_cub, sort_8_pairs, sort_8_pairs_cub], size: 128M}
  - {kernel: [histogram, histogram_cub], size: 128M, init: [uniform, zeros, skewed]}
  - {kernel: [sum, sum_cub], size: 128M, dtype: [float32, float64]}
  - {kernel: [sum, sum_cub], size: 10M}
  - {kernel: [map_sum, copy, copy_driver, doublify, flops, add_scalar], size: 128M}
  - {kernel: copy, size: 64M}
  - {kernel: transpose, size: [8192x8192, 8191x8193]}
  - {kernel: [gemm, gemm_rounds_once, gemm_cublas], size: [4096x4096x4096, 1024x2048x512], dtype: float32}
  - {kernel: [gemm, gemm_cublas], size: 4096x4096x4096, dtype: float64}
  # The gemm bars count only if it passes here too, which TF32 arithmetic would not.
  - {kernel: [gemm, gemm_cublas], size: [4096x4096x4096, 1024x2048x512], dtype: float32, init: normal}
  - {kernel: gemm, size: [4096x4096x4096, 1024x2048x512], dtype: float64, init: normal}
  - {kernel: [gemm, gemm_cublas], size: [4096x4096x4096, 8192x8192x8192], dtype: [bfloat16, float16], init: normal}
  - {kernel: gemm_triton, size: 4096x4096x4096, dtype: [float32, bfloat16], init: normal}
  - {kernel: [fft, fft_cufft], size: [16M, 4096x4096, 256x256x256, 64K, 1M], dtype: complex64}
  - {kernel: [fft, fft_cufft], size: [64K, 1M, 16M], dtype: complex128}
  - {kernel: [rfft, rfft_cufft], size: [16M, 4096x4096, 256x256x256], dtype: float32}
  - {kernel: [softmax, softmax_torch, softmax_triton], size: [128Kx1K, 16Kx8K, 1Kx128K], dtype: bfloat16}
  - {kernel: [transpose, transpose_big_block], size: [1024x1024, 1500x1500, 2048x2048]}
  # Sizes and inputs with no bar, so that no kernel is fast in one case only.
  - {kernel: [sort_8, sort_8_cub, sort_8_pairs, sort_8_pairs_cub], size: [1M, 1G]}
  - {kernel: [sort_8_pairs, sort_8_pairs_cub], size: 128M, init: skewed}
  - {kernel: [histogram, histogram_cub, sum, sum_cub], size: 1M}
  - {kernel: transpose, size: 3000x5000}
  - {kernel: copy, size: 15000000}
  - kernel: [gemm, gemm_cublas]
    size: [256x256x256, 1000x1000x1000, 1001x1001x1001, 3000x3000x3000, 128x128x4096, 8192x64x1024]
    dtype: [float32, float64]
  - {kernel: [gemm, gemm_cublas], size: 1024x2048x512, dtype: float64}
  - {kernel: [fft, fft_cufft], size: [4M, 2048x2048, 1024x16K, 2048x2048x4], dtype: complex64}
