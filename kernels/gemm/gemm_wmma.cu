// The first rung on tensor cores: through wmma, a warp multiplies 16x16 fragments in one call.
//
// A block stages slices of A and B as `gemm` does without them, and each warp keeps 2x4 fragments of C in float32.
// The arithmetic is now so quick that the block mostly waits: for its one slice, and at two barriers around it.
#include <mma.h>

#include "../common/tiles.cuh"
#include "../common/warp.cuh"
#include "staging.cuh"

namespace wmma = nvcuda::wmma;

constexpr int SIDE = 16, DOWN = 2, ACROSS = 4, TILE = 128, TILE_K = 32, THREADS = 256;

template <class T, bool PACKED>
__global__ void __launch_bounds__(THREADS)
    gemm_wmma(const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ c, int m, int n, int k) {
  // The padding moves each row on to other banks.
  constexpr int A_PITCH = TILE_K + Pack<T>::SIZE, B_PITCH = TILE + Pack<T>::SIZE;
  __shared__ __align__(32) T a_tile[TILE][A_PITCH], b_tile[TILE_K][B_PITCH];
  __shared__ __align__(32) float finished[THREADS / WARP][SIDE * SIDE];

  const Corner corner = tile_corner<TILE>(n);
  const int rows = m - corner.row, cols = n - corner.col;
  const int warp_row = warp_id() / 2 * DOWN * SIDE, warp_col = warp_id() % 2 * ACROSS * SIDE;
  Slice<T, THREADS, TILE, TILE_K, PACKED> a_slice;
  Slice<T, THREADS, TILE_K, TILE, PACKED> b_slice;
  a += (corner.row + a_slice.row(0)) * k + a_slice.col();
  b += size_t(b_slice.row(0)) * n + corner.col + b_slice.col();

  wmma::fragment<wmma::accumulator, SIDE, SIDE, SIDE, float> sums[DOWN * ACROSS];
#pragma unroll
  for (auto& each : sums) wmma::fill_fragment(each, 0);
  for (int left = k; left > 0; left -= TILE_K, a += TILE_K, b += size_t(TILE_K) * n) {
    a_slice.load(a, k, rows - a_slice.row(0), left - a_slice.col());
    b_slice.load(b, n, left - b_slice.row(0), cols - b_slice.col());
    a_slice.store(a_tile);
    b_slice.store(b_tile);
    __syncthreads();
#pragma unroll
    for (int step = 0; step < TILE_K; step += SIDE) {
      wmma::fragment<wmma::matrix_a, SIDE, SIDE, SIDE, T, wmma::row_major> from_a[DOWN];
      wmma::fragment<wmma::matrix_b, SIDE, SIDE, SIDE, T, wmma::row_major> from_b;
#pragma unroll
      for (int i = 0; i < DOWN; ++i) wmma::load_matrix_sync(from_a[i], &a_tile[warp_row + i * SIDE][step], A_PITCH);
#pragma unroll
      for (int j = 0; j < ACROSS; ++j) {
        wmma::load_matrix_sync(from_b, &b_tile[step][warp_col + j * SIDE], B_PITCH);
#pragma unroll
        for (int i = 0; i < DOWN; ++i) wmma::mma_sync(sums[i * ACROSS + j], from_a[i], from_b, sums[i * ACROSS + j]);
      }
    }
    __syncthreads();
  }

  // wmma does not say which lane holds which element, so a fragment is narrowed and clipped by way of shared memory.
#pragma unroll
  for (int each = 0; each < DOWN * ACROSS; ++each) {
    wmma::store_matrix_sync(finished[warp_id()], sums[each], SIDE, wmma::mem_row_major);
    __syncwarp();
    for (int at = lane_id(); at < SIDE * SIDE; at += WARP) {
      const int row = warp_row + each / ACROSS * SIDE + at / SIDE, col = warp_col + each % ACROSS * SIDE + at % SIDE;
      if (row < rows && col < cols) c[(corner.row + row) * n + corner.col + col] = finished[warp_id()][at];
    }
    __syncwarp();
  }
}
