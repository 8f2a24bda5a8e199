dtypes: [uint8]
default: {size: 128M, emulator_size: 256K, cache: PREFER_L1}
buffers:
  keys: {role: in, shape: [n], init: uniform}
  sorted: {role: out, shape: [n], dtype: int32}
reference: sort_8/reference.py:reference
bytes: 5 * n
