defaults: [family: fft]
about: Radix 16 in registers, and two trips to memory, as two of three passes meet in L2
source: fft/fft.cu
# Each thread's values, and how far the second of two passes in one launch stays behind the first.
params: {values: 16, lag_bytes: 8M}
defines: {CC: cc, THREAD_VALUES: values, LAG_BYTES: lag_bytes}
require:
  size == next_pow2(size): the sides must be powers of two
  size <= 2**31: places are counted in 32 bits
  2 <= values == next_pow2(values) <= 32: a thread does one to five levels of butterflies at a time
buffers:
  arrivals: {role: scratch, shape: [16 * size * itemsize // lag_bytes + 1], dtype: uint32, init: zeros}
steps:
  - {name: forward, call: "transform<dtype, nz, ny, nx>", args: [signal, spectrum, arrivals, 1]}
  - {name: inverse, call: "transform<dtype, nz, ny, nx>", args: [spectrum, round_trip, arrivals, -1]}
