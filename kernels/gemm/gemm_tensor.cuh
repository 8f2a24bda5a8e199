// The product on Hopper's FP64 tensor cores, for doubles and for floats alike.
//
// They match the FP32 units' peak, but one instruction does 512 multiply-adds, so loads and loop counters no
// longer compete with the arithmetic for issue slots. Floats are widened as they leave shared memory and
// rounded once at the end, which is more accurate than summing in float32.
#pragma once

#include "../common/async_copy.cuh"
#include "../common/tiles.cuh"
#include "../common/warp.cuh"

constexpr int MMA_M = 16, MMA_N = 8, MMA_K = 4, WARP_M = 32, WARP_N = 32;

// Lane 4g + t holds A[g][t] and A[g + 8][t], B[t][g], and columns 2t and 2t + 1 of rows g and g + 8 of C.
__device__ inline void multiply_add(double (&c)[4], double a_upper, double a_lower, double b) {
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a_upper), "d"(a_lower), "d"(b));
}

// `corner` has `rows` and `cols` of the matrix left from there on. What lies outside is 0, and so adds nothing.
template <int THREADS, int WIDTH, bool PACKED, class T, int HEIGHT, int PITCH>
__device__ void fetch_slice(T (&tile)[HEIGHT][PITCH], const T* corner, size_t pitch, int rows, int cols) {
  constexpr int SIZE = PACKED ? Pack<T>::SIZE : 1, ACROSS = WIDTH / SIZE, DOWN = THREADS / ACROSS;
  static_assert(THREADS % ACROSS == 0 && HEIGHT % DOWN == 0, "the threads must tile the slice");
  const int top = threadIdx.x / ACROSS, col = threadIdx.x % ACROSS * SIZE;
  const T* from = corner + top * pitch + col;
#pragma unroll
  for (int down = 0; down < HEIGHT; down += DOWN, from += DOWN * pitch) {
    const bool inside = top + down < rows && col < cols;
    if constexpr (PACKED) {
      copy_async(as_packs(&tile[top + down][col]), as_packs(from), inside);
    } else {
      copy_async(&tile[top + down][col], from, inside);
    }
  }
}

// The padding gives each lane of a fragment a bank of its own.
template <class T, int TILE_M, int TILE_N, int TILE_K>
struct Stage {
  T a[TILE_M][TILE_K + 4];
  T b[TILE_K][TILE_N + 32 / sizeof(T)];
};

template <class T>
struct alignas(2 * sizeof(T)) Neighbours { T left, right; };

template <class T, int TILE_M, int TILE_N, int TILE_K, int STAGES, bool PACKED,
          int THREADS = TILE_M / WARP_M * TILE_N / WARP_N * WARP>
__global__ void __launch_bounds__(THREADS, 512 / THREADS)
    gemm_tensor(const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ c, int m, int n, int k) {
  constexpr int DOWN = WARP_M / MMA_M, ACROSS = WARP_N / MMA_N, STEPS = TILE_K / MMA_K;
  extern __shared__ uint4 memory[];
  auto* stages = reinterpret_cast<Stage<T, TILE_M, TILE_N, TILE_K>*>(memory);

  const Corner corner = tile_corner<TILE_M, TILE_N>(n);
  const int rows = m - corner.row, cols = n - corner.col, g = lane_id() / 4, t = lane_id() % 4;
  const int warp_row = warp_id() / (TILE_N / WARP_N) * WARP_M, warp_col = warp_id() % (TILE_N / WARP_N) * WARP_N;
  a += corner.row * k;
  b += corner.col;

  int unfetched = k;
  const auto fetch = [&](int stage) {
    if (unfetched > 0) {
      fetch_slice<THREADS, TILE_K, PACKED>(stages[stage].a, a, k, rows, unfetched);
      fetch_slice<THREADS, TILE_N, PACKED>(stages[stage].b, b, n, unfetched, cols);
      unfetched -= TILE_K, a += TILE_K, b += size_t(TILE_K) * n;
    }
    commit_copies();
  };
  for (int stage = 0; stage < STAGES - 1; ++stage) fetch(stage);

  // Operands are read a step ahead, across the barrier too, so the tensor cores never wait for shared memory.
  T from_a[2][2 * DOWN], from_b[2][ACROSS];
  const auto read = [&](int stage, int step) {
#pragma unroll
    for (int i = 0; i < 2 * DOWN; ++i) from_a[step % 2][i] = stages[stage].a[warp_row + 8 * i + g][step * MMA_K + t];
#pragma unroll
    for (int j = 0; j < ACROSS; ++j) from_b[step % 2][j] = stages[stage].b[step * MMA_K + t][warp_col + j * MMA_N + g];
  };
  wait_for_copies<STAGES - 2>();
  __syncthreads();
  read(0, 0);

  double sums[DOWN][ACROSS][4] = {};
  for (int left = k, stage = 0; left > 0; left -= TILE_K) {
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      if (step == STEPS - 1) {
        wait_for_copies<STAGES - 2>();
        __syncthreads();
        stage = stage + 1 == STAGES ? 0 : stage + 1;
      }
      read(stage, (step + 1) % STEPS);
#pragma unroll
      for (int i = 0; i < DOWN; ++i) {
#pragma unroll
        for (int j = 0; j < ACROSS; ++j) {
          multiply_add(sums[i][j], from_a[step % 2][2 * i], from_a[step % 2][2 * i + 1], from_b[step % 2][j]);
        }
      }
      if (step == 0) fetch(stage ? stage - 1 : STAGES - 1);
    }
  }

#pragma unroll
  for (int i = 0; i < 2 * DOWN; ++i) {
#pragma unroll
    for (int j = 0; j < ACROSS; ++j) {
      const int row = warp_row + 8 * i + g, col = warp_col + j * MMA_N + 2 * t;
      if (row >= rows || col >= cols) continue;
      const Neighbours<T> pair = {T(sums[i / 2][j][i % 2 * 2]), T(sums[i / 2][j][i % 2 * 2 + 1])};
      T* to = c + (corner.row + row) * n + corner.col + col;
      if constexpr (PACKED) {
        *reinterpret_cast<Neighbours<T>*>(to) = pair;
      } else {
        to[0] = pair.left;
        if (col + 1 < cols) to[1] = pair.right;
      }
    }
  }
}
