# Each kernel gives its `depth`: the longest chain of additions, each of which may round.
dtypes: [float32, float64, int32]
default: {size: 128M, emulator_size: 64K}
let:
  acc: int64 if dtype == int32 else dtype
  # NumPy's pairwise sum is about 40 deep, which counts only where it has no more precision than the kernel.
  error: 0 if dtype == int32 else depth * 2**-24 if dtype == float32 else (depth + 40) * 2**-53
buffers:
  x: {role: in, shape: [n], init: uniform}
  total: {role: out, shape: [1], dtype: acc}
reference: sum/reference.py:reference
cpu: sum/reference.py:cpu
# atol is for values of either sign, whose total may be near 0 while partial sums are near sqrt(n).
tolerance: {rtol: error, atol: error * sqrt(n)}
bytes: n * itemsize
flops: n
