defaults: [family: rfft]
about: cuFFT's real transform and its inverse, in 1 to 3 dimensions
baseline: true
source: rfft/rfft_cufft.cu
link: [cufft]
buffers:
  consumed: {role: scratch, shape: [nz, ny, kept], dtype: complex}
setup:
  - {call: plan<dtype>, args: [ndim, nz, ny, nx]}
steps:
  - {call: forward, args: [signal, spectrum]}
  # The inverse overwrites its input. Only the verification needs the spectrum kept, so this is not timed.
  - {copy: [spectrum, consumed], timed: false}
  - {call: inverse, args: [consumed, round_trip]}
teardown:
  - call: destroy_plans
