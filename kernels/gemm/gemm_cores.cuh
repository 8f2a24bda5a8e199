// The product without tensor cores: gemm_tile's idea once more, from shared memory to registers.
//
// Each thread owns an 8x8 patch of C, so 16 values from shared memory feed 64 multiply-adds. A is stored
// transposed, which makes both operands 16-byte reads, and shared memory is double-buffered, which leaves
// one barrier for each slice of k.
#pragma once

#include "../common/tiles.cuh"
#include "../common/warp.cuh"
#include "staging.cuh"

constexpr int PATCH = 8;
// A warp's lanes form 4 rows of 8 patches.
constexpr int LANES_DOWN = 4, LANES_ACROSS = 8;

// A patch's 8 rows (or columns) are packs that interleave with the other lanes', so no two conflict.
template <class T, int LANES>
__device__ constexpr int offset_in_patch(int index) {
  return index / Pack<T>::SIZE * LANES * Pack<T>::SIZE + index % Pack<T>::SIZE;
}

template <int LANES, class T>
__device__ void read_operands(const T* first, T (&operands)[PATCH]) {
#pragma unroll
  for (int i = 0; i < PATCH; i += Pack<T>::SIZE) {
    const Pack<T> pack = *as_packs(first + offset_in_patch<T, LANES>(i));
#pragma unroll
    for (int j = 0; j < Pack<T>::SIZE; ++j) operands[i + j] = pack.at[j];
  }
}

template <bool PACKED, class T>
__device__ void write_patch(const T (&sums)[PATCH][PATCH], T* __restrict__ first, size_t pitch, int rows, int cols) {
#pragma unroll
  for (int i = 0; i < PATCH; ++i) {
#pragma unroll
    for (int j = 0; j < PATCH; j += Pack<T>::SIZE) {
      const int row = offset_in_patch<T, LANES_DOWN>(i), col = offset_in_patch<T, LANES_ACROSS>(j);
      Pack<T> pack;
#pragma unroll
      for (int at = 0; at < Pack<T>::SIZE; ++at) {
        pack.at[at] = sums[i][j + at];
        if (!PACKED && row < rows && col + at < cols) first[row * pitch + col + at] = pack.at[at];
      }
      if (PACKED && row < rows && col < cols) *as_packs(first + row * pitch + col) = pack;
    }
  }
}

// Floats leave registers for 512 threads on an SM, doubles for 256. One that STANDS_BY follows gemm_split.
template <class T, int TILE_M, int TILE_N, int TILE_K, bool PACKED, bool STANDS_BY,
          int THREADS = TILE_M * TILE_N / (PATCH * PATCH)>
__global__ void __launch_bounds__(THREADS, 2048 / sizeof(T) / THREADS)
    gemm_cores(const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ c, int m, int n, int k,
               const int* is_done) {
  if (STANDS_BY && *is_done) return;
  constexpr int SIZE = Pack<T>::SIZE, WARPS_ACROSS = TILE_N / (LANES_ACROSS * PATCH);
  // The padding spreads the transposing stores over the banks.
  __shared__ __align__(16) T a_tiles[2][TILE_K][TILE_M + SIZE];
  __shared__ __align__(16) T b_tiles[2][TILE_K][TILE_N];

  const Corner corner = tile_corner<TILE_M, TILE_N>(n);
  const int rows = m - corner.row, cols = n - corner.col;
  const int own_row = warp_id() / WARPS_ACROSS * LANES_DOWN * PATCH + lane_id() / LANES_ACROSS * SIZE;
  const int own_col = warp_id() % WARPS_ACROSS * LANES_ACROSS * PATCH + lane_id() % LANES_ACROSS * SIZE;

  Slice<T, THREADS, TILE_M, TILE_K, PACKED> a_slice;
  Slice<T, THREADS, TILE_K, TILE_N, PACKED> b_slice;
  a += (corner.row + a_slice.row(0)) * k + a_slice.col();
  b += size_t(b_slice.row(0)) * n + corner.col + b_slice.col();
  const auto load = [&](int left) {
    a_slice.load(a, k, rows - a_slice.row(0), left - a_slice.col());
    b_slice.load(b, n, left - b_slice.row(0), cols - b_slice.col());
  };
  load(k);

  T sums[PATCH][PATCH] = {};
  for (int left = k, side = 0; left > 0; side ^= 1) {
    a_slice.store_transposed(a_tiles[side]);
    b_slice.store(b_tiles[side]);
    __syncthreads();
    left -= TILE_K, a += TILE_K, b += size_t(TILE_K) * unsigned(n);
    load(left);
    // Unrolled further, floats are read so far ahead that they spill.
#pragma unroll(sizeof(T) == sizeof(float) ? 2 : TILE_K)
    for (int step = 0; step < TILE_K; ++step) {
      T from_a[PATCH], from_b[PATCH];
      read_operands<LANES_DOWN>(&a_tiles[side][step][own_row], from_a);
      read_operands<LANES_ACROSS>(&b_tiles[side][step][own_col], from_b);
#pragma unroll
      for (int i = 0; i < PATCH; ++i) {
#pragma unroll
        for (int j = 0; j < PATCH; ++j) sums[i][j] += from_a[i] * from_b[j];
      }
    }
  }
  write_patch<PACKED>(sums, c + (corner.row + own_row) * n + corner.col + own_col, n, rows - own_row, cols - own_col);
}
