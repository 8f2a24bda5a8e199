defaults: [family: transpose]
about: One element a thread, with scattered writes
source: transpose/transpose_naive.cu
steps:
  - launch: transpose_naive<dtype>
    args: [a, transposed, rows, cols]
