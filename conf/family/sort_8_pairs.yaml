dtypes: [uint8]
default: {size: 128M, emulator_size: 64K}
buffers:
  keys: {role: in, shape: [n], init: uniform}
  values: {role: in, shape: [n], dtype: uint32, init: uniform}
  sorted_keys: {role: out, shape: [n]}
  sorted_values: {role: out, shape: [n], dtype: uint32}
reference: sort_8_pairs/reference.py:reference
bytes: 10 * n
