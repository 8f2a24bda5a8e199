// How the warps of a block share its tile on the tensor cores: at least two by two, and up to 2,048 elements each.
#pragma once

#include "../common/warp.cuh"

template <int TILE_M, int TILE_N>
struct WarpTile {
  static constexpr int N = TILE_N < 128 ? TILE_N / 2 : 64, TALLEST = N < 64 ? 64 : 32;
  static constexpr int M = TILE_M / 2 < TALLEST ? TILE_M / 2 : TALLEST;
  static constexpr int THREADS = TILE_M / M * TILE_N / N * WARP;

  __device__ static int row() { return warp_id() / (TILE_N / N) * M; }
  __device__ static int col() { return warp_id() % (TILE_N / N) * N; }
};
