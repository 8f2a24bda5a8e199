// The core of the products on Hopper: who loads, who multiplies, and in which order the tiles are taken.
//
// One thread of a block only asks for slices of A and B, which tensor maps bring into a ring in shared memory. Two
// warpgroups only multiply, each its 64 rows of the tile. The blocks of a cluster take tiles one below the other, so
// each loads a share of B for all. Blocks stay for tile after tile: the ring fills while a finished one is written.
#pragma once

#include "../../common/warp.cuh"
#include "wgmma.cuh"

constexpr int RING_TILE_M = 128, RING_TILE_K = 64, RING_STEPS = RING_TILE_K / WGMMA_K;
constexpr int RING_BYTES = 192 * 1024, CLUSTER = 2, BAND = 8;
constexpr int MULTIPLYING_WARPS = 8, RING_THREADS = (MULTIPLYING_WARPS + 1) * WARP;

// Each factor is a stack of PLANES matrices of 16-bit values.
template <int TILE_N, int PLANES>
struct Pipeline {
  static constexpr int PANELS = TILE_N / PANEL;

  struct Slice {
    short a[PLANES][RING_TILE_M][RING_TILE_K];
    short b[PANELS][PLANES][RING_TILE_K][PANEL];
  };
  static constexpr int STAGES = RING_BYTES / sizeof(Slice);

  // A warpgroup's operands in one slice, for each step of k.
  struct Operands {
    Descriptor first_a, first_b;

    __device__ Descriptor a(int plane, int step) const {
      return first_a.after(plane * sizeof(Slice::a[0]) + step * WGMMA_K * sizeof(short));
    }
    __device__ Descriptor b(int plane, int step) const {
      return first_b.after(plane * sizeof(Slice::b[0][0]) + step * WGMMA_K * sizeof(Slice::b[0][0][0]));
    }
  };

  struct Barriers { Mbarrier filled[STAGES], emptied[STAGES]; };

  Slice* slices;
  Barriers& barriers;
  int warp, stage = 0, lap = 0;

  __device__ void advance() {
    if (++stage == STAGES) stage = 0, lap ^= 1;
  }

  __device__ Operands next_slice() {
    barriers.filled[stage].wait(lap);
    const int offset = stage * sizeof(Slice);
    advance();
    return {Descriptor(slices->a[0][warp / 4 * WGMMA_M]).after(offset),
            Descriptor(slices->b, sizeof(Slice::b[0])).after(offset)};
  }

  // Tells each block that loads into it that this warp is done with the slice that it took `ago` slices ago.
  __device__ void release(int ago) {
    if (lane_id() < CLUSTER) barriers.emptied[stage - ago + (stage < ago ? STAGES : 0)].arrive_in(lane_id());
  }

  __device__ void wait_for_room() { barriers.emptied[stage].wait(lap ^ 1); }

  __device__ void load(const CUtensorMap& a, const CUtensorMap& b, int row, int col, int k) {
    for (int start = 0; start < k; start += RING_TILE_K, advance()) {
      Mbarrier& filled = barriers.filled[stage];
      wait_for_room();
      filled.arrive_and_expect(sizeof(Slice));
      load_box(slices[stage].a, a, row, start, filled);
#pragma unroll
      for (int share = 0; share < PANELS; share += CLUSTER) {
        const int panel = share + blockIdx.x % CLUSTER;
        if (panel < PANELS) load_box(slices[stage].b[panel], b, start, col + panel * PANEL, filled, (1 << CLUSTER) - 1);
      }
    }
  }

  // Clusters go down the columns of a band of rows, so that those at work share a square's worth of A and B in L2.
  // Every other band is crossed backwards, and so starts on the part of B that is still there.
  template <class Visit>
  __device__ static void for_own_tiles(int m, int n, Visit visit) {
    constexpr int HEIGHT = CLUSTER * RING_TILE_M;
    const unsigned down = (m - 1) / HEIGHT + 1, across = (n - 1) / TILE_N + 1;
    for (unsigned tile = blockIdx.x / CLUSTER; tile < down * across; tile += gridDim.x / CLUSTER) {
      const unsigned band = tile / (BAND * across), within = tile % (BAND * across);
      const unsigned rows = min(BAND, down - band * BAND), along = within / rows;
      visit((band * BAND + within % rows) * HEIGHT + blockIdx.x % CLUSTER * RING_TILE_M,
            (band % 2 ? across - 1 - along : along) * TILE_N);
    }
  }

  // Each multiplying warp calls multiply(pipeline, row, col) with the corner of its 16 rows of each tile.
  template <class Multiply>
  __device__ static void run(void* ring, const CUtensorMap& a, const CUtensorMap& b, int m, int n, int k,
                             Multiply multiply) {
    __shared__ Barriers barriers;
    const bool loads = threadIdx.x == MULTIPLYING_WARPS * WARP;
    if (loads) {
      prefetch_map(a), prefetch_map(b);
      for (int stage = 0; stage < STAGES; ++stage) {
        barriers.filled[stage].expect_threads(1);
        barriers.emptied[stage].expect_threads(CLUSTER * MULTIPLYING_WARPS);
      }
    }
    __syncthreads();
    share_barriers();

    // The shuffle shows the compiler that a warp's lanes agree, so descriptors stay in the registers that wgmma reads.
    Pipeline pipeline{static_cast<Slice*>(ring), barriers, __shfl_sync(ALL_LANES, warp_id(), 0)};
    if (pipeline.warp < MULTIPLYING_WARPS) {
      for_own_tiles(m, n, [&](int row, int col) { multiply(pipeline, row + 16 * pipeline.warp, col); });
    } else if (loads) {
      for_own_tiles(m, n, [&](int row, int col) { pipeline.load(a, b, row, col, k); });
      // The block must outlast the others' arrivals at its barriers.
      for (int left = STAGES; left > 0; --left, pipeline.advance()) pipeline.wait_for_room();
    }
  }
};
