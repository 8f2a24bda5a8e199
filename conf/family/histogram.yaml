dtypes: [uint8]
default: {size: 128M, emulator_size: 64K}
let: {bins: 256}
require:
  n < 2**32: the counts are 32 bits wide
buffers:
  keys: {role: in, shape: [n], init: uniform}
  counts: {role: out, shape: [bins], dtype: uint32}
reference: histogram/reference.py:reference
bytes: n
