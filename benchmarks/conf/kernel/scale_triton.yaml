about: y = 2x in Triton, for measuring the harness
dtypes: [float32]
default: {size: 16M, emulator_size: 4K}
buffers:
  x: {role: in}
  y: {role: out}
steps:
  - python: scale_triton.py:run
reference: scale.py:reference
tolerance: exact
bytes: 2 * n * itemsize
