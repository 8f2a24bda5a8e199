// The float32 product as three float16 ones, of the planes that split.cuh makes: low x high, high x low, high x high.
//
// Tensor cores truncate as they add, by an amount that grows with the sum. So theirs starts afresh with each slice,
// takes the small products first, and is then added to a float32 sum that rounds. While one warpgroup does that, the
// other has the tensor cores.
#pragma once

#include "pipeline.cuh"
#include "split.cuh"

constexpr int HIGH = 0, LOW = 1;

// In two factors, as one float cannot hold every sum of two exponents.
__device__ inline float unscaled(float sum, int exponent) {
  const int half = exponent >> 1;
  return sum * __int_as_float((127 + half) << 23) * __int_as_float((127 + exponent - half) << 23);
}

template <int TILE_N>
__device__ void write_unscaled(const float (&sums)[TILE_N / 2], const int* __restrict__ row_exponents,
                               const int* __restrict__ col_exponents, float* __restrict__ c, int row, int col, int m,
                               int n) {
  row += lane_id() / 4, col += lane_id() % 4 * 2;
  int2 of_cols[TILE_N / 8];
#pragma unroll
  for (int j = 0; j < TILE_N / 8; ++j) {
    of_cols[j] = 8 * j < n - col ? *reinterpret_cast<const int2*>(col_exponents + col + 8 * j) : int2{};
  }
  const int of_rows[] = {row < m ? row_exponents[row] : 0, row + 8 < m ? row_exponents[row + 8] : 0};
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    float* to = c + size_t(row + 8 * i) * n + col;
#pragma unroll
    for (int j = 0; j < TILE_N / 8; ++j) {
      const float2 pair = {unscaled(sums[4 * j + 2 * i], of_rows[i] + of_cols[j].x),
                           unscaled(sums[4 * j + 2 * i + 1], of_rows[i] + of_cols[j].y)};
      const int left = row + 8 * i < m ? n - col - 8 * j : 0;
      if (n % 2 == 0) {
        if (left > 0) __stwb(reinterpret_cast<float2*>(to + 8 * j), pair);
      } else {
        if (left > 0) to[8 * j] = pair.x;
        if (left > 1) to[8 * j + 1] = pair.y;
      }
    }
  }
}

// If the planes do not suffice it writes nothing but `is_done`, and the kernel that follows does the work.
template <int TILE_N>
__global__ void __launch_bounds__(RING_THREADS, 1)
    gemm_split(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, Planes of_a, Planes of_b,
               float* __restrict__ c, int m, int n, int k, int* is_done) {
  extern __shared__ __align__(1024) char ring[];
  const bool suffices = planes_suffice(of_a, of_b, m, n, k);
  if (blockIdx.x == 0 && threadIdx.x == 0) *is_done = suffices;
  if (!suffices) return;

  Pipeline<TILE_N, 2>::run(ring, a, b, m, n, k, [&](auto& pipeline, int row, int col) {
    float sums[TILE_N / 2] = {};
    for (int start = 0; start < k; start += RING_TILE_K) {
      const auto slice = pipeline.next_slice();
      float part[TILE_N / 2];
      open_products();
#pragma unroll
      for (int step = 0; step < RING_STEPS; ++step) {
        start_product<__half>(part, slice.a(LOW, step), slice.b(HIGH, step), step > 0);
        start_product<__half>(part, slice.a(HIGH, step), slice.b(LOW, step), true);
      }
#pragma unroll
      for (int step = 0; step < RING_STEPS; ++step) {
        start_product<__half>(part, slice.a(HIGH, step), slice.b(HIGH, step), true);
      }
      commit_products();
      finish_products(part);
      pipeline.release(1);
#pragma unroll
      for (int i = 0; i < TILE_N / 2; ++i) sums[i] += part[i];
    }
    write_unscaled<TILE_N>(sums, of_a.exponents, of_b.exponents, c, row, col, m, n);
  });
}
