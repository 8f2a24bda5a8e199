// Ranks a warp's keys, 32 at a time: how many before each one equal it. `counts` is the warp's own, and starts at 0.
#pragma once

#include "../common/warp.cuh"

// A key is kept above its rank, its place or its index, in one word.
constexpr int KEY_SHIFT = 16;
constexpr unsigned BELOW_KEY = (1u << KEY_SHIFT) - 1;

__device__ inline unsigned count_lower(unsigned lanes) { return __popc(lanes & ((1u << lane_id()) - 1)); }

// Stable only if atomics on one address are served in lane order, which the hardware does but does not promise.
// They are also served one by one, so the first key, which is the likeliest to be common, is counted by ballot.
template <int ITEMS>
__device__ void rank_by_atomics(unsigned (&keys)[ITEMS], unsigned* counts) {
  const unsigned common = __shfl_sync(ALL_LANES, keys[0], 0);
  unsigned seen = 0;
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    unsigned& key = keys[item];
    const unsigned lanes = __ballot_sync(ALL_LANES, key == common);
    key = key << KEY_SHIFT | (key == common ? seen + count_lower(lanes) : atomicAdd(&counts[key], 1u));
    seen += __popc(lanes);
  }
  if (lane_id() == 0) counts[common] = seen;
}

// Always stable. Ballots find the lanes with equal keys, and the last of them carries the count to the next round.
template <int ITEMS>
__device__ void rank_by_ballots(unsigned (&keys)[ITEMS], unsigned* counts) {
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    unsigned& key = keys[item];
    unsigned equal = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < 8; ++bit) {
      const bool set = key >> bit & 1;
      const unsigned ballot = __ballot_sync(ALL_LANES, set);
      equal &= set ? ballot : ~ballot;
    }
    const unsigned rank = counts[key] + count_lower(equal);
    __syncwarp();
    if (equal >> lane_id() == 1) counts[key] = rank + 1;
    __syncwarp();
    key = key << KEY_SHIFT | rank;
  }
}
