dtypes: [float32, bfloat16]
default: {size: 1M, emulator_size: 100}
params: {beta: 1.5}
buffers:
  x: {role: in, init: normal}
  y: {role: out}
steps:
  - python: swish.py:run
reference: swish.py:reference
reference_on: gpu
