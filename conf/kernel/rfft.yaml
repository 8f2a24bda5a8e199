defaults: [family: rfft]
about: fft's passes on pairs of real values, untangled where a block holds the row
source: rfft/rfft.cu
# As in fft.
params: {values: 16, lag_bytes: 8M}
defines: {CC: cc, THREAD_VALUES: values, LAG_BYTES: lag_bytes}
require:
  size == next_pow2(size): the sides must be powers of two
  size <= 2**31: places are counted in 32 bits
  2 <= values == next_pow2(values) <= 32: a thread does one to five levels of butterflies at a time
buffers:
  work: {role: scratch, shape: [nz, ny, kept], dtype: complex}
  arrivals: {role: scratch, shape: [32 * size * itemsize // lag_bytes + 1], dtype: uint32, init: zeros}
steps:
  - {name: forward, call: "forward<complex, nz, ny, nx>", args: [signal, spectrum, work, arrivals]}
  - {name: inverse, call: "inverse<complex, nz, ny, nx>", args: [spectrum, round_trip, work, arrivals]}
