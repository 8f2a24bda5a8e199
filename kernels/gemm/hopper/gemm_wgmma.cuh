// The 16-bit product on Hopper. pipeline.cuh feeds it.
//
// A slice's products start before the last one's have ended, so the tensor cores never wait. A finished tile goes
// through shared memory to a tensor map, which writes it while the next is multiplied.
#pragma once

#include "pipeline.cuh"

constexpr int OUTBOXES = 2;

// A warp's 16 rows of one panel of C, swizzled.
struct Outbox {
  uint4 rows[16][PANEL / 8];

  template <class T>
  __device__ void fill(const float* sums) {
    const int row = lane_id() % 16;
#pragma unroll
    for (int piece = 0; piece < PANEL / 8; piece += 2, sums += 8) {
      asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                   ::"r"(shared_address(&rows[row][(piece + lane_id() / 16) ^ row % 8])),
                     "r"(narrowed_pair<T>(sums[0], sums[1])), "r"(narrowed_pair<T>(sums[2], sums[3])),
                     "r"(narrowed_pair<T>(sums[4], sums[5])), "r"(narrowed_pair<T>(sums[6], sums[7])) : "memory");
    }
    show_to_copies();
  }
};

template <class T, int TILE_N>
__global__ void __launch_bounds__(RING_THREADS, 1)
    gemm_wgmma(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
               const __grid_constant__ CUtensorMap c, int m, int n, int k) {
  extern __shared__ __align__(1024) char ring[];
  Outbox* outboxes = reinterpret_cast<Outbox*>(ring + RING_BYTES) + warp_id() * OUTBOXES;
  unsigned sent = 0;

  Pipeline<TILE_N, 1>::run(ring, a, b, m, n, k, [&](auto& pipeline, int row, int col) {
    float sums[TILE_N / 2];
    for (int start = 0; start < k; start += RING_TILE_K) {
      const auto slice = pipeline.next_slice();
      open_products();
#pragma unroll
      for (int step = 0; step < RING_STEPS; ++step) {
        start_product<T>(sums, slice.a(0, step), slice.b(0, step), step > 0 || start > 0);
      }
      commit_products();
      wait_for_products<1>();
      if (start > 0) pipeline.release(2);
    }
    finish_products(sums);
    pipeline.release(1);

#pragma unroll
    for (int panel = 0; panel < TILE_N / PANEL; ++panel) {
      Outbox& outbox = outboxes[sent++ % OUTBOXES];
      wait_for_stores<OUTBOXES - 1>();
      __syncwarp();
      outbox.fill<T>(sums + panel * PANEL / 2);
      __syncwarp();
      if (lane_id() == 0) store_box(&outbox, c, row, col + panel * PANEL);
    }
  });
  wait_for_stores<0>();
}
