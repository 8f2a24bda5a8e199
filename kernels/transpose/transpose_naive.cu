// Each thread moves one element. A warp reads along a row, and so writes down a column.
template <class T>
__global__ void transpose_naive(const T* __restrict__ in, T* __restrict__ out, size_t rows, size_t cols) {
  const size_t at = size_t(blockIdx.x) * blockDim.x + threadIdx.x, row = at / cols, col = at % cols;
  if (row < rows) out[col * rows + row] = in[at];
}
