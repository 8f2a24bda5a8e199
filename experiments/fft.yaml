about: cuFFT, complex and real, in 1, 2 and 3 dimensions, singly and over 100 launches back to back
stream: true
sweep:
  zip:
    kernel: [fft_cufft, fft_cufft, rfft_cufft, rfft_cufft]
    dtype: [complex64, complex128, float32, float64]
  size: [2M, 1024x2048, 128x128x128]
  timing.batch: [1, 100]
