dims: [rows, cols]
dtypes: [float32, float64]
default: {size: 12x20, block: 64, cache: PREFER_L1}
reference: smooth.py:reference
tolerance: {rtol: 1e-5, atol: 1e-6}
bytes: 2 * size * itemsize
flops: 3 * size
