dims: any
dtypes: [complex64, complex128]
default: {size: 4M, emulator_size: 4K}
let:
  roundoff: 2**-24 if dtype == complex64 else 2**-52   # twice float64's, as its reference rounds too
buffers:
  signal: {role: in, shape: shape, init: {uniform: [-1, 1]}}
  spectrum: {role: out, shape: shape}
  round_trip: {role: out, shape: shape}
reference: fft/reference.py:reference
cpu: fft/reference.py:cpu
# Rounding spreads over the whole spectrum; a signal's mean gathers in one value, which leaks into a few others.
tolerance: {rms: 16 * log2(2 * size) * roundoff, peak: 8 * roundoff}
bytes: 4 * size * itemsize
flops: 2 * 5 * size * log2(size)
