// The 16-bit product on Hopper, where C has too few large tiles to keep every SM loading.
//
// wgmma's first factor always has 64 rows, while its second may have as few as 8 columns. So it is given the transposed
// product, and a tile is as low as A. Each warpgroup takes 64 columns of the tile.
//
// The grid's x goes across C, y down it, and z along k. A cluster is ACROSS blocks wide, which each load a share of A
// for all; DOWN blocks high, which share B likewise; and SPLITS blocks deep, which add up their sums in a fixed order.
#pragma once

#include "../../common/cluster.cuh"
#include "../../common/warp.cuh"
#include "wgmma.cuh"

constexpr int THIN_TILE_K = 64, MOST_STAGES = 24;
// One thread needs over 0.2 us to ask for a slice, which is longer than a small one takes to arrive or to multiply.
constexpr int LOADING_WARPS = 4;

template <int TILE_M, int TILE_N, int ACROSS, int DOWN>
struct ThinRing {
  static constexpr int PANELS = TILE_N / PANEL, WARPS = PANELS * WARPGROUP / WARP;
  // The blocks that load into this one, itself included: those of its column, and of its row.
  static constexpr int PARTNERS = DOWN + ACROSS - 1;

  struct Slice {
    short a[TILE_M][THIN_TILE_K];
    short b[PANELS][THIN_TILE_K][PANEL];
  };
  struct Barriers { Mbarrier filled[MOST_STAGES], emptied[MOST_STAGES]; };

  Slice* slices;
  Barriers& barriers;
  // x, y and z are the block's place in its cluster.
  int stages, x, y, z;

  __device__ static int rank(int x, int y, int z) { return x + ACROSS * (y + DOWN * z); }
  __device__ int partner(int i) const { return i < DOWN ? rank(x, i, z) : rank((x + i - DOWN + 1) % ACROSS, y, z); }

  // By one warp.
  __device__ void set_up() {
    if (lane_id() >= stages) return;
    barriers.filled[lane_id()].expect_threads(1);
    barriers.emptied[lane_id()].expect_threads(PARTNERS * WARPS);
  }

  // By one thread of each loading warp, in turns. With more of them than stages, one could run two laps ahead.
  __device__ void load(const CUtensorMap& a, const CUtensorMap& b, int row, int col, int start, int count, int loader) {
    const int loaders = min(LOADING_WARPS, stages), of_a = x * (TILE_M / ACROSS), of_b = y * (THIN_TILE_K / DOWN);
    if (loader >= loaders) return;
    const int own_row = ((1 << ACROSS) - 1) << rank(0, y, z);
    int own_column = 0;
    for (int i = 0; i < DOWN; ++i) own_column |= 1 << partner(i);
    for (int slice = loader, stage = loader, lap = 0; slice < count; slice += loaders) {
      Mbarrier& filled = barriers.filled[stage];
      const int depth = (start + slice) * THIN_TILE_K;
      if (lap > 0) barriers.emptied[stage].wait(~lap & 1);
      filled.arrive_and_expect(sizeof(Slice));
#pragma unroll
      for (int panel = 0; panel < PANELS; ++panel) {
        void* to = slices[stage].b[panel][of_b];
        if (DOWN > 1) load_box(to, b, depth + of_b, col + panel * PANEL, filled, own_column);
        else load_box(to, b, depth, col + panel * PANEL, filled);
      }
      if (ACROSS > 1) load_box(slices[stage].a[of_a], a, row + of_a, depth, filled, own_row);
      else load_box(slices[stage].a, a, row, depth, filled);
      if ((stage += loaders) >= stages) stage -= stages, ++lap;
    }
  }

  // By a warpgroup. A slice's products start before the last one's have ended.
  template <class T>
  __device__ void multiply(float (&sums)[TILE_M / 2], int panel, int count) {
    const Descriptor first_a(slices->a), first_b(slices->b[panel]);
    const int told = partner(lane_id());
    for (int stage = 0, lap = 0, spent = -1; count > 0; --count) {
      barriers.filled[stage].wait(lap);
      const Descriptor a = first_a.after(stage * sizeof(Slice)), b = first_b.after(stage * sizeof(Slice));
      open_products();
#pragma unroll
      for (int step = 0; step < THIN_TILE_K; step += WGMMA_K) {
        start_product<T, true>(sums, b.after(step * sizeof(Slice::b[0][0])), a.after(step * sizeof(short)),
                               step > 0 || spent >= 0);
      }
      commit_products();
      wait_for_products<1>();
      if (spent >= 0 && lane_id() < PARTNERS) {
        PARTNERS > 1 ? barriers.emptied[spent].arrive_in(told) : barriers.emptied[spent].arrive();
      }
      spent = stage;
      if (++stage == stages) stage = 0, lap ^= 1;
    }
    finish_products(sums);
  }
};

// A block's sums, the right way up. The padding spreads a warp's stores over the banks.
template <int TILE_M, int TILE_N>
struct alignas(16) TileOfSums {
  float at[TILE_M][TILE_N + 4];

  __device__ void fill(const float (&sums)[TILE_M / 2]) {
    const int row = lane_id() % 4 * 2, col = 16 * warp_id() + lane_id() / 4;
#pragma unroll
    for (int i = 0; i < TILE_M / 2; ++i) at[row + i / 4 * 8 + i % 2][col + i / 2 % 2 * 8] = sums[i];
  }

  // Four neighbours, summed over the cluster's blocks along k.
  template <int SPLITS, class Ring>
  __device__ float4 total(const Ring& ring, int row, int col) {
    float4* own = reinterpret_cast<float4*>(&at[row][col]);
    if (SPLITS == 1) return *own;
    float4 sum = {};
#pragma unroll
    for (int z = 0; z < SPLITS; ++z) {
      const float4 part = *in_block(Ring::rank(ring.x, ring.y, z), own);
      sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
    }
    return sum;
  }
};

// nvcc 13.0 would break a plain assignment into one store for each word.
template <class Out>
__device__ void write_four(Out* to, float4 sums) {
  if constexpr (sizeof(Out) == sizeof(float)) {
    __stwb(reinterpret_cast<float4*>(to), sums);
  } else {
    __stwb(reinterpret_cast<uint2*>(to), {narrowed_pair<Out>(sums.x, sums.y), narrowed_pair<Out>(sums.z, sums.w)});
  }
}

// Each block along k takes `each` slices, and the first `longer` of them one more. Each cluster writes a C of its own.
template <class T, class Out, int TILE_M, int TILE_N, int ACROSS, int DOWN, int SPLITS,
          int THREADS = TILE_N / PANEL * WARPGROUP + LOADING_WARPS * WARP>
__global__ void __launch_bounds__(THREADS, 1)
    gemm_thin(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, Out* __restrict__ c, int m,
              int n, int each, int longer, int stages) {
  using Ring = ThinRing<TILE_M, TILE_N, ACROSS, DOWN>;
  extern __shared__ __align__(1024) char memory[];
  __shared__ typename Ring::Barriers barriers;
  const int x = blockIdx.x % ACROSS, y = blockIdx.y % DOWN, z = blockIdx.z, split = blockIdx.z % SPLITS;
  Ring ring{reinterpret_cast<typename Ring::Slice*>(memory), barriers, stages, x, y, split};
  // The shuffle shows the compiler that a warp's lanes agree, so descriptors stay in the registers that wgmma reads.
  const int warp = __shfl_sync(ALL_LANES, warp_id(), 0);
  if (threadIdx.x == THREADS - WARP) prefetch_map(b), prefetch_map(a);
  if (warp == Ring::WARPS) ring.set_up();
  __syncthreads();
  if (Ring::PARTNERS > 1) share_barriers();

  const int row = blockIdx.y * TILE_M, col = blockIdx.x * TILE_N, count = each + (z < longer);
  auto& tile = *reinterpret_cast<TileOfSums<TILE_M, TILE_N>*>(memory);
  if (warp < Ring::WARPS) {
    float sums[TILE_M / 2];
    ring.template multiply<T>(sums, warp / 4, count);
    // The sums take the place of slices that other warps may still be reading.
    asm volatile("bar.sync 1, %0;" ::"n"(Ring::WARPS * WARP) : "memory");
    tile.fill(sums);
  } else if (lane_id() == 0) {
    ring.load(a, b, row, col, z * each + min(z, longer), count, warp - Ring::WARPS);
  }
  __syncwarp();
  SPLITS > 1 ? show_to_cluster() : __syncthreads();

  // A thread reads all of its sums before it writes any, so that it waits for the other blocks only once.
  constexpr int FOURS = TILE_N / 4, TURNS = (TILE_M * FOURS - 1) / (THREADS * SPLITS) + 1;
  const unsigned first = split * THREADS + threadIdx.x, end = max(min(m - row, TILE_M), 0) * FOURS;
  float4 totals[TURNS];
#pragma unroll
  for (unsigned turn = 0, i = first; turn < TURNS; ++turn, i += THREADS * SPLITS) {
    if (i < end) totals[turn] = tile.template total<SPLITS>(ring, i / FOURS, i % FOURS * 4);
  }
  c += (size_t(blockIdx.z / SPLITS) * m + row) * n + col;
#pragma unroll
  for (unsigned turn = 0, i = first; turn < TURNS; ++turn, i += THREADS * SPLITS) {
    if (i < end && int(i % FOURS * 4) < n - col) write_four(c + size_t(i / FOURS) * n + i % FOURS * 4, totals[turn]);
  }
  // The block must outlast the others' reads, and their arrivals at its barriers.
  if (Ring::PARTNERS * SPLITS > 1) wait_for_cluster();
}
