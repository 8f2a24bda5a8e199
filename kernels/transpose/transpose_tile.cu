// A 16x16 block turns one 16x16 tile in shared memory, so that its reads and its writes both go along rows.
//
// The extra column spreads a column of the tile over the banks; without it, reading one would conflict.
#include "../common/tiles.cuh"

constexpr int TILE = 16;

template <class T>
__global__ void transpose_tile(const T* __restrict__ in, T* __restrict__ out, size_t rows, size_t cols) {
  __shared__ T tile[TILE][TILE + 1];
  const Corner corner = tile_corner<TILE>(cols);
  const int x = threadIdx.x, y = threadIdx.y;
  if (corner.row + y < rows && corner.col + x < cols) tile[y][x] = in[(corner.row + y) * cols + corner.col + x];
  __syncthreads();
  if (corner.col + y < cols && corner.row + x < rows) out[(corner.col + y) * rows + corner.row + x] = tile[x][y];
}
