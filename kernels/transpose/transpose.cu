// The tuned transpose: a large tile, whole warps along each row, and all of a thread's loads in flight at once.
//
// Scattered writes cost memory more than scattered reads do. So blocks are numbered along the rows of the
// output, and where those rows do not start on a boundary of ALIGN elements, each piece that a block writes
// is shifted back to one. The tile then holds ALIGN - 1 more rows of the input.
#include "../common/tiles.cuh"

// A block writes LENGTH elements of each of TILE rows of the output.
template <class T, int BLOCK, int TILE, int LENGTH, int ALIGN, bool AT_EDGE, class Index>
__device__ void turn_tile(const T* __restrict__ in, T* __restrict__ out, Index rows, Index cols, Index to_row,
                          Index to_col, T (&tile)[LENGTH + ALIGN - 1][TILE + 1]) {
  constexpr int HALO = ALIGN - 1, HEIGHT = LENGTH + HALO, READ_AT_ONCE = BLOCK / TILE;
  constexpr int LOADS = (HEIGHT + READ_AT_ONCE - 1) / READ_AT_ONCE;
  const int x = threadIdx.x % TILE, top = threadIdx.x / TILE;
  // Before the first row this wraps round, and so fails the same test as what lies past the last.
  const Index first = to_col + top - HALO;

  T held[LOADS];
#pragma unroll
  for (int k = 0; k < LOADS; ++k) {
    const int down = k * READ_AT_ONCE;
    const bool in_tile = down + READ_AT_ONCE <= HEIGHT || top + down < HEIGHT;
    const bool in_matrix = !AT_EDGE || (first + down < rows && to_row + x < cols);
    held[k] = in_tile && in_matrix ? in[(first + down) * cols + to_row + x] : T();
  }
#pragma unroll
  for (int k = 0; k < LOADS; ++k) {
    const int down = k * READ_AT_ONCE;
    if (down + READ_AT_ONCE <= HEIGHT || top + down < HEIGHT) tile[top + down][x] = held[k];
  }
  __syncthreads();
#pragma unroll
  for (int down = 0; down < TILE; down += BLOCK / LENGTH) {
    const int y = threadIdx.x / LENGTH + down;
    const Index start = (to_row + y) * rows;
    const int along = int(threadIdx.x % LENGTH) - int(start % ALIGN);
    if (!AT_EDGE || (to_row + y < cols && to_col + along < rows)) out[start + to_col + along] = tile[HALO + along][y];
  }
}

template <class T, int BLOCK, int TILE, int LENGTH, int ALIGN>
__global__ void __launch_bounds__(BLOCK) transpose(const T* __restrict__ in, T* __restrict__ out, size_t rows,
                                                   size_t cols) {
  __shared__ T tile[LENGTH + ALIGN - 1][TILE + 1];
  const Corner to = tile_corner<TILE, LENGTH>(rows + ALIGN - 1);
  if (to.row + TILE <= cols && to.col + 1 >= ALIGN && to.col + LENGTH <= rows) {
    turn_tile<T, BLOCK, TILE, LENGTH, ALIGN, false>(in, out, rows, cols, to.row, to.col, tile);
  } else {
    turn_tile<T, BLOCK, TILE, LENGTH, ALIGN, true>(in, out, rows, cols, to.row, to.col, tile);
  }
}

// A matrix whose output stays in L2 waits only for its reads, so its blocks go along the input's rows. In its few
// microseconds even a division and 64-bit indices show.
template <class T, int BLOCK, int TILE, int LENGTH, int ALIGN>
__global__ void __launch_bounds__(BLOCK) transpose_small(const T* __restrict__ in, T* __restrict__ out, unsigned rows,
                                                         unsigned cols) {
  __shared__ T tile[LENGTH + ALIGN - 1][TILE + 1];
  turn_tile<T, BLOCK, TILE, LENGTH, ALIGN, true>(in, out, rows, cols, blockIdx.x * TILE, blockIdx.y * LENGTH, tile);
}
