// Maps a one-dimensional grid onto a matrix's tiles. A grid's y stops at 65,535, which a tall matrix passes.
#pragma once

#include <stddef.h>

struct Corner { size_t row, col; };

// Consecutive blocks go along a row of tiles.
template <int HEIGHT, int WIDTH = HEIGHT>
__device__ Corner tile_corner(size_t cols) {
  const unsigned across = (cols + WIDTH - 1) / WIDTH;
  return {size_t(blockIdx.x / across) * HEIGHT, size_t(blockIdx.x % across) * WIDTH};
}
