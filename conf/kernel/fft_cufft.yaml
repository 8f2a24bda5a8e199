defaults: [family: fft]
about: cuFFT's complex transform and its inverse, in 1 to 3 dimensions
baseline: true
source: fft/fft_cufft.cu
link: [cufft]
setup:
  - {call: plan<dtype>, args: [ndim, nz, ny, nx]}
steps:
  - {call: forward, args: [signal, spectrum]}
  - {call: inverse, args: [spectrum, round_trip]}
teardown:
  - call: destroy_plans
