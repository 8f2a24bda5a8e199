dims: any
dtypes: [float32, float64]
default: {size: 4M, emulator_size: 4K}
let:
  complex: complex64 if dtype == float32 else complex128
  kept: nx // 2 + 1
  roundoff: 2**-24 if dtype == float32 else 2**-52   # twice float64's, as its reference rounds too
buffers:
  signal: {role: in, shape: shape, init: {uniform: [-1, 1]}}
  spectrum: {role: out, shape: [nz, ny, kept], dtype: complex}
  round_trip: {role: out, shape: shape}
reference: rfft/reference.py:reference
cpu: rfft/reference.py:cpu
# As in the fft family.
tolerance: {rms: 16 * log2(2 * size) * roundoff, peak: 8 * roundoff}
bytes: 2 * (size + 2 * nz * ny * kept) * itemsize
flops: 5 * size * log2(size)
