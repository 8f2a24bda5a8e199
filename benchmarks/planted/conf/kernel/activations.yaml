source: activations.cu
default: {size: 16K}
buffers:
  x: {role: in}
  sigmoid: {role: out}
  softplus: {role: out}
  gelu: {role: out}
steps:
  - {launch: activations, grid_stride: true, args: [x, sigmoid, softplus, gelu, n]}
reference: references.py:activations
