// The product on Hopper's FP64 tensor cores, for doubles and for floats alike.
//
// They match the FP32 units' peak, but one instruction does 1,024 multiply-adds, so loads and loop counters no
// longer compete with the arithmetic for issue slots. Floats are widened as they leave shared memory and
// rounded once at the end, which is more accurate than summing in float32.
#pragma once

#include <type_traits>

#include "../common/tiles.cuh"
#include "swizzled_tile.cuh"
#include "warp_tile.cuh"

constexpr int MMA_M = 8, MMA_N = 16, MMA_K = 8;

// Two elements side by side in a row, moved as one.
template <class T>
using Neighbours = std::conditional_t<sizeof(T) == sizeof(float), float2, double2>;

// The instruction is given the transposed product, with its k and its rows renumbered, which makes every operand a
// pair of neighbours. Lane 4g + t holds A[g][2t..], and rows 2t and 2t + 1 of B[..][2g..] and of C[..][2g..].
template <class Pair>
__device__ void multiply_add(double2 (&c)[2], Pair a, const Pair (&b)[2]) {
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(c[0].x), "+d"(c[1].x), "+d"(c[0].y), "+d"(c[1].y)
      : "d"(double(b[0].x)), "d"(double(b[0].y)), "d"(double(b[1].x)), "d"(double(b[1].y)), "d"(double(a.x)),
        "d"(double(a.y)));
}

template <class T, int TILE_M, int TILE_N, int TILE_K>
struct Stage {
  SwizzledTile<T, TILE_M, TILE_K, TILE_K * sizeof(T) < LINE_BYTES ? 2 : 1, MMA_K> a;
  SwizzledTile<T, TILE_K, TILE_N, 2, LINE_BYTES / 4 / sizeof(T)> b;
};

template <bool PACKED, class T>
__device__ void write_pair(double2 sums, T* to, int cols) {
  const Neighbours<T> pair = {T(sums.x), T(sums.y)};
  if constexpr (PACKED) {
    // nvcc splits a plain assignment into two stores.
    __stwb(reinterpret_cast<Neighbours<T>*>(to), pair);
  } else {
    to[0] = pair.x;
    if (cols > 1) to[1] = pair.y;
  }
}

// How many threads an SM's registers can hold, if each warp owns so many elements of C.
constexpr int resident_threads(int elements) { return elements <= 512 ? 512 : elements <= 1024 ? 384 : 256; }

// Each row of the grid takes `span` of k, and writes a C of its own. One that STANDS_BY follows gemm_split.
template <class T, class Out, int TILE_M, int TILE_N, int TILE_K, int STAGES, bool PACKED, bool STANDS_BY,
          class Own = WarpTile<TILE_M, TILE_N>, int THREADS = Own::THREADS,
          int BLOCKS_PER_SM = resident_threads(Own::M * Own::N) / THREADS>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_tensor(const T* __restrict__ a, const T* __restrict__ b, Out* __restrict__ c, int m, int n, int k, int span,
                const int* is_done) {
  if (STANDS_BY && *is_done) return;
  constexpr int DOWN = Own::M / MMA_M, ACROSS = Own::N / MMA_N, STEPS = TILE_K / MMA_K;
  static_assert(DOWN * ACROSS > 1, "nvcc 13.0 lets a lone accumulator go round the loop before it is ready");
  extern __shared__ __align__(LINE_BYTES) uint4 lines[];
  auto* stages = reinterpret_cast<Stage<T, TILE_M, TILE_N, TILE_K>*>(lines);

  const Corner corner = tile_corner<TILE_M, TILE_N>(n);
  const int rows = m - corner.row, cols = n - corner.col, g = lane_id() / 4, t = lane_id() % 4;
  const int warp_row = Own::row(), warp_col = Own::col();
  const int skipped = blockIdx.y * span, own_k = min(span, k - skipped);
  a += corner.row * k + skipped;
  b += size_t(skipped) * n + corner.col;
  c += (size_t(blockIdx.y) * m + corner.row) * n + corner.col;

  // A slice is fetched a part with each step, and with no branch, so that the copies hide between the multiplications.
  int unfetched = own_k;
  const auto fetch = [&](int stage, int step) {
    stages[stage].a.template fetch<THREADS, STEPS, PACKED>(step, a, k, rows, unfetched);
    stages[stage].b.template fetch<THREADS, STEPS, PACKED>(step, b, n, unfetched, cols);
    if (step < STEPS - 1) return;
    commit_copies();
    unfetched -= TILE_K, a += TILE_K, b += size_t(TILE_K) * n;
  };
  for (int stage = 0; stage < STAGES - 1; ++stage) {
#pragma unroll
    for (int step = 0; step < STEPS; ++step) fetch(stage, step);
  }

  // Operands are read a step ahead, across the barrier too, so the tensor cores never wait for shared memory.
  struct Operands { Neighbours<T> a[DOWN], b[ACROSS][2]; };
  const unsigned in_a = stages->a.place(warp_row + g, 2 * t), in_b = stages->b.place(2 * t, warp_col + 2 * g);
  const auto read = [&](int stage, int step) {
    Operands own;
#pragma unroll
    for (int j = 0; j < 2 * ACROSS; ++j) {
      own.b[j / 2][j % 2] = stages[stage].b.template at<Neighbours<T>>(in_b, step * MMA_K + j % 2, j / 2 * MMA_N);
    }
#pragma unroll
    for (int i = 0; i < DOWN; ++i) own.a[i] = stages[stage].a.template at<Neighbours<T>>(in_a, i * MMA_M, step * MMA_K);
    return own;
  };
  wait_for_copies<STAGES - 2>();
  __syncthreads();
  Operands next = read(0, 0);

  double2 sums[DOWN][ACROSS][2] = {};
  for (int left = own_k, stage = 0, spent = STAGES - 1; left > 0; left -= TILE_K) {
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      fetch(spent, step);
      if (step == STEPS - 1) {
        wait_for_copies<STAGES - 2>();
        __syncthreads();
        spent = stage;
        stage = stage + 1 == STAGES ? 0 : stage + 1;
      }
      const Operands now = next;
      next = read(stage, (step + 1) % STEPS);
#pragma unroll
      for (int i = 0; i < DOWN; ++i) {
#pragma unroll
        for (int j = 0; j < ACROSS; ++j) multiply_add(sums[i][j], now.a[i], now.b[j]);
      }
    }
  }
  wait_for_copies<0>();

#pragma unroll
  for (int i = 0; i < 2 * DOWN; ++i) {
#pragma unroll
    for (int j = 0; j < ACROSS; ++j) {
      const int row = warp_row + i / 2 * MMA_M + 2 * t + i % 2, col = warp_col + j * MMA_N + 2 * g;
      if (row >= rows || col >= cols) continue;
      write_pair<PACKED>(sums[i / 2][j][i % 2], c + size_t(row) * n + col, cols - col);
    }
  }
}
