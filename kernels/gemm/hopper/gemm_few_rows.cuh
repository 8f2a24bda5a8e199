// The product of up to 16 rows of floats or doubles, whose time is that of reading B once.
//
// No value of B is used by two warps, so each goes straight from global memory to an FP64 tensor core. A block takes
// 128 bytes of each row of B. Its warps take turns along k, as its cluster's blocks do, and add up their sums in order.
#pragma once

#include "../../common/cluster.cuh"
#include "../gemm_tensor.cuh"

// Lane 4g + t loads a pack of row g of A, and the packs of B that it meets: in those rows, from column g * SIZE on.
template <class T, int DOWN>
struct Packs {
  static constexpr int SIZE = Pack<T>::SIZE, DEPTH = 4 * SIZE, WIDTH = 8 * SIZE;
  Pack<T> a[DOWN], b[SIZE];

  __device__ void load(const T* __restrict__ own_a, const T* __restrict__ own_b, int rows, int cols, int depth, int n,
                       int k) {
#pragma unroll
    for (int i = 0; i < SIZE; ++i) b[i] = depth > 0 && cols > 0 ? *as_packs(own_b + size_t(i) * n) : Pack<T>{};
#pragma unroll
    for (int i = 0; i < DOWN; ++i) {
      a[i] = depth > 0 && i * MMA_M < rows ? *as_packs(own_a + size_t(i * MMA_M) * k) : Pack<T>{};
    }
  }

  __device__ void add_to(double2 (&sums)[DOWN][SIZE / 2][2]) const {
    const auto pair = [](const Pack<T>& pack, int at) { return Neighbours<T>{pack.at[at], pack.at[at + 1]}; };
#pragma unroll
    for (int step = 0; step < SIZE; step += 2) {
#pragma unroll
      for (int j = 0; j < SIZE; j += 2) {
#pragma unroll
        for (int i = 0; i < DOWN; ++i) {
          multiply_add(sums[i][j / 2], pair(a[i], step), {pair(b[step], j), pair(b[step + 1], j)});
        }
      }
    }
  }
};

// Each thread has the loads of AT_ONCE turns in flight.
template <class T, int DOWN, int AT_ONCE, int THREADS>
__global__ void __launch_bounds__(THREADS, 512 / THREADS)
    gemm_few_rows(const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ c, int m, int n, int k) {
  using Own = Packs<T, DOWN>;
  constexpr int SIZE = Own::SIZE, WARPS = THREADS / WARP;
  const int g = lane_id() / 4, t = lane_id() % 4, col = blockIdx.x * Own::WIDTH, parts = gridDim.y;
  const int skipped = (blockIdx.y * WARPS + warp_id()) * Own::DEPTH, stride = parts * WARPS * Own::DEPTH;
  a += size_t(g) * k + skipped + t * SIZE;
  b += size_t(skipped + t * SIZE) * n + col + g * SIZE;

  // A lone accumulator would go round the loop before it is ready, with nvcc 13.0.
  constexpr int SETS = DOWN * SIZE > 2 ? 1 : 2;
  double2 sums[SETS][DOWN][SIZE / 2][2] = {};
  for (int left = k - skipped; left > 0; left -= AT_ONCE * stride) {
    Own held[AT_ONCE];
#pragma unroll
    for (int turn = 0; turn < AT_ONCE; ++turn, a += stride, b += size_t(stride) * n) {
      held[turn].load(a, b, m - g, n - col - g * SIZE, left - turn * stride - t * SIZE, n, k);
    }
#pragma unroll
    for (int turn = 0; turn < AT_ONCE; ++turn) held[turn].add_to(sums[turn % SETS]);
  }

  extern __shared__ __align__(16) double2 pairs[];
  auto* of_warps = reinterpret_cast<double(*)[DOWN * MMA_M * Own::WIDTH]>(pairs);
#pragma unroll
  for (int i = 0; i < 2 * DOWN; ++i) {
#pragma unroll
    for (int j = 0; j < SIZE; j += 2) {
      const int row = i / 2 * MMA_M + 2 * t + i % 2;
      double2 sum = sums[0][i / 2][j / 2][i % 2];
      if (SETS > 1) sum.x += sums[SETS - 1][i / 2][j / 2][i % 2].x, sum.y += sums[SETS - 1][i / 2][j / 2][i % 2].y;
      if (row < m) *reinterpret_cast<double2*>(&of_warps[warp_id()][row * Own::WIDTH + g * SIZE + j]) = sum;
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < m * Own::WIDTH; i += THREADS) {
    double sum = 0;
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp) sum += of_warps[warp][i];
    of_warps[0][i] = sum;
  }
  if (parts > 1) show_to_cluster();
  for (int i = threadIdx.x; i < m * Own::WIDTH && blockIdx.y == 0; i += THREADS) {
    double sum = of_warps[0][i];
#pragma unroll 4
    for (int part = 1; part < parts; ++part) sum += *in_block(part, &of_warps[0][i]);
    if (i % Own::WIDTH < n - col) c[size_t(i / Own::WIDTH) * n + col + i % Own::WIDTH] = sum;
  }
  // The block must outlast the first one's reads.
  if (parts > 1) wait_for_cluster();
}
