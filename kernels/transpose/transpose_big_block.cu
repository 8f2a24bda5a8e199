// transpose_tile with more to do: the same 16x16 block moves a 32x32 tile.
//
// Each thread has four loads in flight instead of one, and there are a quarter as many blocks and barriers.
#include "../common/tiles.cuh"

constexpr int THREADS = 16, TILE = 32;

template <class T>
__global__ void transpose_big_block(const T* __restrict__ in, T* __restrict__ out, size_t rows, size_t cols) {
  __shared__ T tile[TILE][TILE + 1];
  const Corner corner = tile_corner<TILE>(cols);
#pragma unroll
  for (int quarter = 0; quarter < 4; ++quarter) {
    const int x = threadIdx.x + quarter % 2 * THREADS, y = threadIdx.y + quarter / 2 * THREADS;
    if (corner.row + y < rows && corner.col + x < cols) tile[y][x] = in[(corner.row + y) * cols + corner.col + x];
  }
  __syncthreads();
#pragma unroll
  for (int quarter = 0; quarter < 4; ++quarter) {
    const int x = threadIdx.x + quarter % 2 * THREADS, y = threadIdx.y + quarter / 2 * THREADS;
    if (corner.col + y < cols && corner.row + x < rows) out[(corner.col + y) * rows + corner.row + x] = tile[x][y];
  }
}
