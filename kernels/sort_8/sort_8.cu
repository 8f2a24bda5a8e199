// The tuned sort: count, scan and fill. With no values to carry, equal keys cannot be told apart, so nothing
// need be moved: the output is each key, repeated as often as it was counted.
//
// That reads 1 byte and writes 4 for each key, in order, which is the least that any sort of this kind can.
#include "../histogram/histogram.cu"

using Count = unsigned long long;

constexpr int MIXED = -1;

// One warp finds where each key's run ends, and returns the key that fills all of [start, end), if one does.
// Each block does this for itself, which saves a launch.
__device__ int scan_counts(const Count* __restrict__ counts, Count* ends, size_t start, size_t end) {
  constexpr int PER_LANE = BINS / WARP;
  const int first = lane_id() * PER_LANE;
  Count running[PER_LANE], own = 0;
#pragma unroll
  for (int k = 0; k < PER_LANE; ++k) running[k] = own += counts[first + k];
  const Count before = warp_inclusive_scan(own) - own;

  int ended_before = 0;
  bool ends_within = false;
#pragma unroll
  for (int k = 0; k < PER_LANE; ++k) {
    const Count run_end = ends[first + k] = before + running[k];
    ended_before += run_end <= start;
    ends_within |= start < run_end && run_end < end;
  }
  return __any_sync(ALL_LANES, ends_within) ? MIXED : warp_sum(ended_before);
}

// The key that belongs at `position`: the number of runs that end at or before it.
__device__ int key_at(const Count* ends, size_t position) {
  int key = 0;
#pragma unroll
  for (int step = BINS / 2; step > 0; step /= 2) key += ends[key + step - 1] <= position ? step : 0;
  return key;
}

template <int BLOCK, int STORES>
__global__ void __launch_bounds__(BLOCK) fill(const Count* __restrict__ counts, int* __restrict__ sorted, size_t n) {
  constexpr int TILE = BLOCK * STORES * 4;
  __shared__ Count ends[BINS];
  __shared__ int tile_key;
  const size_t start = size_t(blockIdx.x) * TILE, end = start + TILE;
  if (threadIdx.x < WARP) {
    const int key = scan_counts(counts, ends, start, end);
    if (threadIdx.x == 0) tile_key = key;
  }
  __syncthreads();

  // At most 256 tiles are mixed. A partial last tile is among them, since the last run ends within it.
  const int key = tile_key;
  if (key == MIXED) {
    for (size_t i = start + threadIdx.x; i < min(end, n); i += BLOCK) sorted[i] = key_at(ends, i);
    return;
  }
  int4* vectors = reinterpret_cast<int4*>(sorted + start);
#pragma unroll
  for (int store = 0; store < STORES; ++store) vectors[store * BLOCK + threadIdx.x] = make_int4(key, key, key, key);
}
