// The tuned transpose: a large tile, whole warps along each row, and all of a thread's loads in flight at once.
//
// Blocks are numbered along the rows of the output, so that those which run together write whole rows of it:
// scattered writes cost memory more than scattered reads do.
#include "../common/tiles.cuh"

template <class T, int BLOCK, int TILE, bool AT_EDGE>
__device__ void turn_tile(const T* __restrict__ in, T* __restrict__ out, size_t rows, size_t cols, Corner to,
                          T (&tile)[TILE][TILE + 1]) {
  constexpr int ROWS_AT_ONCE = BLOCK / TILE, PER_THREAD = TILE / ROWS_AT_ONCE;
  const int x = threadIdx.x % TILE, top = threadIdx.x / TILE;
  in += (to.col + top) * cols + to.row + x;
  out += (to.row + top) * rows + to.col + x;

  T held[PER_THREAD];
#pragma unroll
  for (int k = 0; k < PER_THREAD; ++k) {
    const int down = k * ROWS_AT_ONCE;
    held[k] = !AT_EDGE || (to.col + top + down < rows && to.row + x < cols) ? in[down * cols] : T();
  }
#pragma unroll
  for (int k = 0; k < PER_THREAD; ++k) tile[top + k * ROWS_AT_ONCE][x] = held[k];
  __syncthreads();
#pragma unroll
  for (int k = 0; k < PER_THREAD; ++k) {
    const int down = k * ROWS_AT_ONCE;
    if (!AT_EDGE || (to.row + top + down < cols && to.col + x < rows)) out[down * rows] = tile[x][top + down];
  }
}

template <class T, int BLOCK, int TILE>
__global__ void __launch_bounds__(BLOCK) transpose(const T* __restrict__ in, T* __restrict__ out, size_t rows,
                                                   size_t cols) {
  __shared__ T tile[TILE][TILE + 1];
  const Corner to = tile_corner<TILE>(rows);
  if (to.row + TILE <= cols && to.col + TILE <= rows) {
    turn_tile<T, BLOCK, TILE, false>(in, out, rows, cols, to, tile);
  } else {
    turn_tile<T, BLOCK, TILE, true>(in, out, rows, cols, to, tile);
  }
}
