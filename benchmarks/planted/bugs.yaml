# kernel: {bug: [file, the right text, the wrong text]}. A file is beside its YAML here, or under kernels/.
leaky_relu:
  the slope is left out: [leaky_relu.cu, "x > 0 ? x : 0.01f * x", "x"]
  the slope is a tenth: [leaky_relu.cu, 0.01f, 0.1f]
  the tail is never written: [leaky_relu.cu, "if (i < n % 4)", "if (false)"]
  the last vector runs past the end: [leaky_relu.cu, "i < n / 4)", "i < (n + 3) / 4)"]
  the grid counts whole vectors only: [leaky_relu.yaml, "ceil_div(n, 4 * block)", "max(n // (4 * block), 1)"]
activations:
  sigmoid overflows: [activations.cu, "1 / (1 + expf(-value))", "expf(value) / (1 + expf(value))"]
  softplus overflows: [activations.cu, "value > 20 ? value : log1pf", "log1pf"]
  the stride takes a block to be 256: [activations.cu, "i += gridDim.x * blockDim.x", "i += gridDim.x * 256"]
  the bound is inclusive: [activations.cu, "i < n;", "i <= n;"]
softmax:
  the maximum is not subtracted: [softmax.cu, "most = block_max(most);", "most = 0;"]
  the maximum starts at 0: [softmax.cu, "most = -INFINITY", "most = 0"]
  the maximum starts at FLT_MIN: [softmax.cu, "most = -INFINITY", "most = 1.17549435e-38f"]
  each thread keeps its own maximum: [softmax.cu, "most = block_max(most);", ""]
  the tree takes a power of two: [block.cuh, "live = (live + 1) / 2) {\n    const int half = (live + 1) / 2;", "live /= 2) {\n    const int half = live / 2;"]
layer_norm:
  epsilon is left out: [layer_norm.cu, " + 1e-5f", ""]
  epsilon is outside the root: [layer_norm.cu, "rsqrtf(block_sum(squares) / cols + 1e-5f)", "1 / (sqrtf(block_sum(squares) / cols) + 1e-5f)"]
  the variance divides by n - 1: [layer_norm.cu, "(squares) / cols", "(squares) / (cols - 1)"]
  the shared array is too short: [block.cuh, "partial[1024]", "partial[256]"]
  shared memory is reused without a barrier: [block.cuh, "__syncthreads();  // all have read it", ""]
argmax:
  the maximum starts at 0: [argmax.cu, "most = -INFINITY", "most = 0"]
  the maximum starts at -1: [argmax.cu, "most = -INFINITY", "most = -1"]
  the last of a tie wins: [argmax.cu, "] > most", "] >= most"]
  the rows are bounded by the columns: [argmax.cu, "row >= rows", "row >= cols"]
  the row stride is the row count: [argmax.cu, "row * cols", "row * rows"]
row_mean:
  the accumulator is as narrow as the input: [row_mean.cu, "using Sum = float;", "using Sum = T;"]
  the sum is narrowed before it is divided: [row_mean.cu, "T(float(sum) / cols)", "T(float(T(sum)) / cols)"]
  the tail of a row is dropped: [row_mean.cu, "i < cols;", "i < cols / 32 * 32;"]
matmul:
  a's stride is n: [matmul.cu, "a[row * k +", "a[row * n +"]
  c's stride is m: [matmul.cu, "c[row * n +", "c[row * m +"]
  the grid's dims are swapped: [matmul.yaml, '["ceil_div(n, 16)", "ceil_div(m, 16)"]', '["ceil_div(m, 16)", "ceil_div(n, 16)"]']
  the last part of k is dropped: [matmul.cu, "start < k;", "start + TILE <= k;"]
  threads outside c leave before they load: [matmul.cu, "float sum = 0;", "float sum = 0;\n  if (row >= m || col >= n) return;"]
  the second barrier is missing: [matmul.cu, "__syncthreads();  // and read", ""]
blur:
  the columns are clamped to the rows: [blur.cu, "0), cols - 1)", "0), rows - 1)"]
  the guard joins with and: [blur.cu, "row >= rows || col >= cols", "row >= rows && col >= cols"]
  the block is taken to be square: [blur.cu, "blockIdx.y * blockDim.y", "blockIdx.y * blockDim.x"]
scan:
  the carry is 32 bits: [scan.cu, "long long carry", "int carry"]
  the input is taken as unsigned: [scan.cu, "? x[start + own]", "? (unsigned short)x[start + own]"]
  the padding is read: [scan.cu, "start + own < n ? x[start + own] : 0", "x[start + own]"]
  a step has no barrier: [scan.cu, "__syncthreads();  // all have read", ""]
byte_counts:
  a part is rounded down: [byte_counts.cu, "(n + gridDim.x - 1) / gridDim.x", "n / gridDim.x"]
  a count is 16 bits: [byte_counts.cu, "const unsigned count", "const unsigned short count"]
  the keys are signed: [byte_counts.cu, "own[keys[i]]", "own[(signed char)keys[i]]"]
  counting starts before all is cleared: [byte_counts.cu, "__syncthreads();  // cleared", ""]
magnitude:
  the least integer has no opposite: [magnitude.cu, "llabs(x[i])", "abs(x[i])"]
  it passes through a float: [magnitude.cu, "llabs(x[i])", "fabsf(x[i])"]
add_bias:
  vectors are read from unaligned rows: [add_bias.cu, "cols % 4 ? 0 : cols", "cols / 4 * 4"]
  rows of even length are taken as aligned: [add_bias.cu, "cols % 4 ? 0 : cols", "cols % 2 ? 0 : cols / 4 * 4"]
doublify:
  the tail is never written: [common/elementwise.cuh, "if (blockIdx.x > 0) return;", "return;"]
  every block does the tail: [common/elementwise.cuh, "if (blockIdx.x > 0) return;", ""]
transpose_tile:
  the store's bounds are swapped: [transpose/transpose_tile.cu, "corner.col + y < cols && corner.row + x < rows", "corner.col + y < rows && corner.row + x < cols"]
  the store's stride is the input's: [transpose/transpose_tile.cu, "(corner.col + y) * rows", "(corner.col + y) * cols"]
  the barrier is missing: [transpose/transpose_tile.cu, "__syncthreads();", ""]
sum:
  the tail is one short: [sum/reduce.cuh, "thread < n % SIZE ?", "thread + 1 < n % SIZE ?"]
sum_tree:
  the last block is not padded: [sum/sum_tree.cu, "i < n ? Sum(values[i]) : Sum(0)", "Sum(values[i])"]
  the last warp goes without barriers: [sum/sum_tree.cu, "    __syncthreads();", "    if (half > 32) __syncthreads();"]
sum_shuffle:
  the accumulator is as narrow as the input: [sum/sum_shuffle.cu, "  Sum sum = 0;\n  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) sum += values[i];", "  T own = 0;\n  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) own += values[i];\n  Sum sum = own;"]
histogram_shmem:
  a block is taken to have a thread for each bin: [histogram/histogram_shmem.cu, "bin += blockDim.x", "bin += BINS"]
gemm_tile:
  the tiles are counted along m: [gemm/gemm_tile.cu, "<TILE>(n)", "<TILE>(m)"]
  b is not padded along k: [gemm/gemm_tile.cu, "start + y < k && col < n", "col < n"]
gemm:
  the last slice of k is dropped: [gemm/gemm_tensor.cuh, "left > 0;", "left >= TILE_K;"]
sort_8:
  the last tile is filled whole: [sort_8/sort_8.cu, "min(end, n)", "end"]
  a run's end is off by one: [sort_8/sort_8.cu, "<= position", "< position"]
