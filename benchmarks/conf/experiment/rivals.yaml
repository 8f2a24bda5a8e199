about: Each tuned kernel beside its rivals, over many sizes, to find where a rival wins
stream: true
timing.budget: 0.3
sweep:
  - kernel: [sort_8, sort_8_cub, sort_8_pairs, sort_8_pairs_cub, histogram, histogram_cub]
    size: &lengths geomspace(1000, 50000000, 12)
  - {kernel: [sum, sum_cub], dtype: [float32, float64, int32], size: *lengths}
  - {kernel: [copy, copy_driver], size: *lengths}
  - kernel: [transpose, transpose_big_block]
    size: [100x100, 512x512, 1200x1200, 2500x2500, 4096x4096, 16x1M, 1Mx16, 100x100000, 100000x100, 8000x1000, 4097x511]
  - kernel: [softmax, softmax_torch, softmax_triton]
    dtype: [float32, bfloat16]
    size: [1x1K, 1x128K, 32x50257, 64x64, 512x512, 128Kx32, 32Kx200, 8Kx1000, 2Kx4K, 512x20000, 128x32K, 8x1M]
  - kernel: [fft, fft_cufft, rfft, rfft_cufft]
    size: [256, 4K, 16K, 256K, 8M, 64x64, 512x512, 64x64K, 64Kx64, 1Mx8, 8x1M, 32x32x32, 128x128x128, 16x512x512]
  # Layers of language models from 0.1B to 70B; then products that are deep and narrow, square, flat or ragged.
  - kernel: [gemm, gemm_cublas]
    dtype: bfloat16
    init: normal
    size: [
      1x2304x768, 8x2304x768, 48x2304x768, 200x2304x768, 512x2304x768, 1536x2304x768,
      4x768x3072, 32x768x3072, 96x768x3072, 384x768x3072, 1024x768x3072, 4096x768x3072,
      4x2048x2048, 32x2048x2048, 96x2048x2048, 384x2048x2048, 1024x2048x2048, 4096x2048x2048,
      1x16384x2048, 8x16384x2048, 48x16384x2048, 200x16384x2048, 512x16384x2048, 1536x16384x2048,
      4x9216x3072, 32x9216x3072, 96x9216x3072, 384x9216x3072, 1024x9216x3072, 4096x9216x3072,
      1x3072x8192, 8x3072x8192, 48x3072x8192, 200x3072x8192, 512x3072x8192, 1536x3072x8192,
      1x4608x3584, 8x4608x3584, 48x4608x3584, 200x4608x3584, 512x4608x3584, 1536x4608x3584,
      4x3584x18944, 32x3584x18944, 96x3584x18944, 384x3584x18944, 1024x3584x18944,
      1x10240x8192, 8x10240x8192, 48x10240x8192, 200x10240x8192, 512x10240x8192,
      4x5120x5120, 32x5120x5120, 96x5120x5120, 384x5120x5120, 1024x5120x5120, 4096x5120x5120,
      512x1024x8192, 1024x1024x8192, 512x512x16384, 256x256x32768, 128x128x65536, 1024x256x8192, 768x768x16384,
      256x256x256, 512x512x512, 1024x1024x1024, 2048x2048x2048, 3000x3000x3000,
      8192x64x1024, 16384x256x256, 4096x4096x64, 1000x1000x1000, 1001x1001x1001, 32x50257x768,
    ]
  - kernel: [gemm, gemm_cublas]
    dtype: [float32, float64]
    init: normal
    size: [
      1x4096x4096, 4x6144x4096, 16x4096x4096, 8x1024x8192, 32x4096x4096, 128x4096x4096, 512x1024x8192, 256x256x32768,
      64x64x64, 512x512x512, 2048x2048x2048, 4096x4096x64, 16384x256x256, 200x2304x768,
    ]
