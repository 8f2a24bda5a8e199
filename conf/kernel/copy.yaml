defaults: [family: copy]
about: Device to device, 16 bytes a thread at a time; the ceiling for the others
source: copy/copy.cu
params: {loads: 1}
steps:
  - launch: copy<dtype, loads>
    grid: ceil_div(n * itemsize, 16 * block * loads)
    args: [a, b, n]
