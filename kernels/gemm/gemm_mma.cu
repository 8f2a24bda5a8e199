// The second rung on tensor cores: mma itself, whose layout is known, behind a pipeline of asynchronous copies.
//
// Several slices are on their way while one is multiplied, which leaves one barrier for each. ldmatrix reads four 8x8
// pieces at once from swizzled tiles, and the sums go to C straight from their registers.
#include "../common/tiles.cuh"
#include "halves.cuh"
#include "swizzled_tile.cuh"
#include "warp_tile.cuh"

// Lane r gives the place of row r % 16 of the left half of a 16x16 matrix, or from 16 on of the right half.
template <bool TRANSPOSED>
__device__ uint4 load_pieces(const uint4& row) {
  const unsigned address = __cvta_generic_to_shared(&row);
  uint4 pieces;
#define LDMATRIX(way)                                                                 \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" way ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(pieces.x), "=r"(pieces.y), "=r"(pieces.z), "=r"(pieces.w) : "r"(address) : "memory")
  if constexpr (TRANSPOSED) LDMATRIX(".trans");
  if constexpr (!TRANSPOSED) LDMATRIX("");
  return pieces;
}

// 16x16 of A by 16x8 of B. Lane 4g + t holds columns 2t and 2t + 1 of the sum, in rows g and g + 8.
template <class T>
__device__ void multiply_add(float (&d)[4], uint4 a, unsigned b_top, unsigned b_bottom) {
#define MMA(spelling, factors)                                                              \
  asm("mma.sync.aligned." spelling " {%0, %1, %2, %3}, " factors ", {%0, %1, %2, %3};"       \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                      \
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_top), "r"(b_bottom))
#if __CUDA_ARCH__ >= 800
  if constexpr (IS_FLOAT16<T>) MMA("m16n8k16.row.col.f32.f16.f16.f32", "{%4, %5, %6, %7}, {%8, %9}");
  if constexpr (!IS_FLOAT16<T>) MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "{%4, %5, %6, %7}, {%8, %9}");
#else
  MMA("m16n8k8.row.col.f32.f16.f16.f32", "{%4, %5}, {%8}");
  MMA("m16n8k8.row.col.f32.f16.f16.f32", "{%6, %7}, {%9}");
#endif
}

// Any eight rows of it lie in different banks.
template <class T, int HEIGHT, int WIDTH>
using PieceTile = SwizzledTile<T, HEIGHT, WIDTH, (WIDTH < 64 ? 64 / WIDTH : 1), Pack<T>::SIZE>;

template <class T, int TILE_M, int TILE_N, int TILE_K, int STAGES, bool PACKED,
          class Own = WarpTile<TILE_M, TILE_N>, int THREADS = Own::THREADS>
__global__ void __launch_bounds__(THREADS)
    gemm_mma(const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ c, int m, int n, int k) {
  constexpr int DOWN = Own::M / 16, ACROSS = Own::N / 8;
  struct Slices {
    PieceTile<T, TILE_M, TILE_K> a;
    PieceTile<T, TILE_K, TILE_N> b;
  };
  extern __shared__ __align__(LINE_BYTES) uint4 lines[];
  Slices* stages = reinterpret_cast<Slices*>(lines);

  const Corner corner = tile_corner<TILE_M, TILE_N>(n);
  const int rows = m - corner.row, cols = n - corner.col;
  const int warp_row = Own::row(), warp_col = Own::col();
  a += corner.row * k, b += corner.col;

  int unfetched = k;
  const auto fetch = [&](int stage) {
    stages[stage].a.template fetch<THREADS, 1, PACKED>(0, a, k, rows, unfetched);
    stages[stage].b.template fetch<THREADS, 1, PACKED>(0, b, n, unfetched, cols);
    commit_copies();
    unfetched -= TILE_K, a += TILE_K, b += size_t(TILE_K) * n;
  };
  for (int stage = 0; stage < STAGES - 1; ++stage) fetch(stage);

  const int own_row = lane_id() % 16, own_col = lane_id() / 16 * 8;
  const unsigned in_a = stages->a.place(warp_row + own_row, own_col);
  const unsigned in_b = stages->b.place(own_row, warp_col + own_col);
  float sums[DOWN][ACROSS][4] = {};
  for (int left = k, stage = 0; left > 0; left -= TILE_K, stage = stage + 1 == STAGES ? 0 : stage + 1) {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    fetch(stage ? stage - 1 : STAGES - 1);
#pragma unroll
    for (int step = 0; step < TILE_K; step += 16) {
      uint4 from_a[DOWN];
#pragma unroll
      for (int i = 0; i < DOWN; ++i) {
        from_a[i] = load_pieces<false>(stages[stage].a.template at<uint4>(in_a, 16 * i, step));
      }
#pragma unroll
      for (int j = 0; j < ACROSS; j += 2) {
        const uint4 from_b = load_pieces<true>(stages[stage].b.template at<uint4>(in_b, step, 8 * j));
#pragma unroll
        for (int i = 0; i < DOWN; ++i) {
          multiply_add<T>(sums[i][j], from_a[i], from_b.x, from_b.y);
          multiply_add<T>(sums[i][j + 1], from_a[i], from_b.z, from_b.w);
        }
      }
    }
  }
  wait_for_copies<0>();

#pragma unroll
  for (int i = 0; i < 2 * DOWN; ++i) {
#pragma unroll
    for (int j = 0; j < ACROSS; ++j) {
      const int row = warp_row + 8 * i + lane_id() / 4, col = warp_col + 8 * j + lane_id() % 4 * 2;
      if (row >= rows || col >= cols) continue;
      const float* pair = &sums[i / 2][j][i % 2 * 2];
      T* to = c + (corner.row + row) * n + corner.col + col;
      if constexpr (PACKED) {
        *reinterpret_cast<unsigned*>(to) = narrowed_pair<T>(pair[0], pair[1]);
      } else {
        to[0] = pair[0];
        if (col + 1 < cols) to[1] = pair[1];
      }
    }
  }
}
