defaults: [family: fft]
about: A launch for each level of butterflies
source: fft/fft_radix2.cu
require:
  size == next_pow2(size): the sides must be powers of two
  size <= 2**31: places are counted in 32 bits
buffers:
  spare: {role: scratch, shape: shape}
steps:
  - {name: forward, call: transform<dtype>, args: [signal, spectrum, spare, [nx, ny, nz], 1]}
  - {name: inverse, call: transform<dtype>, args: [spectrum, round_trip, spare, [nx, ny, nz], -1]}
