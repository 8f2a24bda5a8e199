source: gather.cu
inputs: gather.py:inputs
params: {file: picks/short.txt, clamp: true}
buffers:
  y: {role: out}
steps:
  - launch: gather
    args: [{values: values, count: count}, picks, y, n, clamp]
reference: gather.py:reference
bytes: 12 * n
