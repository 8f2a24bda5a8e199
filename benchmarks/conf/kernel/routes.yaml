about: y = 2x, launched directly, by a call, or with its input pinned in L2
source: routes.cu
dtypes: [float32]
default: {size: 1M, emulator_size: 4K}
params: {route: launch}
require:
  n % 4 == 0: it loads four values at a time
buffers:
  x: {role: in}
  y: {role: out}
setup:
  - {call: pin, args: [x, n], when: route == 'pinned'}
steps:
  - {launch: scale, grid: 32, block: 256, args: [x, y, n], when: route == 'launch' or route == 'pinned'}
  - {call: with_stream, args: [x, y, n], when: route == 'with_stream'}
  - {call: without_stream, args: [x, y, n], when: route == 'without_stream'}
reference: scale.py:reference
tolerance: exact
