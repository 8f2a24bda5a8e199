source: leaky_relu.cu
default: {size: 16K}
buffers:
  x: {role: in}
  y: {role: out}
steps:
  - {launch: leaky_relu, grid: "ceil_div(n, 4 * block)", args: [x, y, n]}
reference: references.py:leaky_relu
