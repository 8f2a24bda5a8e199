about: Complex and real FFTs in 1, 2 and 3 dimensions; then cuFFT over 100 launches back to back
stream: true
sweep:
  - kernel: [fft_radix2, fft_stockham, fft, fft_cufft]
    dtype: [complex64, complex128]
    size: &sizes [2M, 1024x2048, 128x128x128]
  - {kernel: [rfft, rfft_cufft], dtype: [float32, float64], size: *sizes}
  - {kernel: fft_cufft, dtype: [complex64, complex128], size: *sizes, timing.batch: 100}
  - {kernel: rfft_cufft, dtype: [float32, float64], size: *sizes, timing.batch: 100}
