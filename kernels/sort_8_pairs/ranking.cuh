// Gives each key of a segment its place. The warps take turns at one set of counters, so one atomic does that.
#pragma once

#include "segment.cuh"
#include "turns.cuh"

__device__ inline unsigned count_lower(unsigned lanes) { return __popc(lanes & ((1u << lane_id()) - 1)); }

// `counted` is what a key's counter held.
__device__ inline void write_tag(Segment& segment, unsigned counted, unsigned offset) {
  segment.tags[counted & BELOW_KEY] = (counted & ~BELOW_KEY) | offset;
}

// Stable only if atomics on one address are served in lane order, which the hardware does but does not promise.
// They are also served one by one, so a key that is common is counted by ballot. Two lanes propose one.
template <int BLOCK, int ITEMS>
__device__ void place_by_atomics(Segment& segment, Turns& turns, unsigned (&keys)[ITEMS]) {
  constexpr int COMMON_LANES = 5;
  const auto is_common = [&](unsigned key) { return __popc(__ballot_sync(ALL_LANES, keys[0] == key)) >= COMMON_LANES; };
  const unsigned one = __shfl_sync(ALL_LANES, keys[0], 0), other = __shfl_sync(ALL_LANES, keys[0], WARP - 1);
  const unsigned common = is_common(other) ? other : one;
  unsigned count = 0;
  if (is_common(common)) {
#pragma unroll
    for (unsigned& key : keys) count += key == common, key = key == common ? BINS + lane_id() : key;
    count = warp_sum(count);
  }

  // No branch comes between these atomics, or each would be waited for.
  unsigned seen = 0;
  turns.take<BLOCK>([&] {
    if (count && lane_id() == 0) seen = atomicAdd(&segment.counters[common], count);
#pragma unroll
    for (unsigned& key : keys) key = atomicAdd(&segment.counters[key], 1u);
  });

  if (count) {
    seen = __shfl_sync(ALL_LANES, seen, 0);
#pragma unroll
    for (unsigned& key : keys) {
      const unsigned lanes = __ballot_sync(ALL_LANES, key & UNPLACED);
      if (key & UNPLACED) key = seen + count_lower(lanes);
      seen += __popc(lanes);
    }
  }
  unsigned offset = (warp_id() * ITEMS * WARP + lane_id()) * sizeof(unsigned);
  // Or the compiler would keep each item's offset in a register from one segment to the next.
  asm volatile("" : "+r"(offset));
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) write_tag(segment, keys[item], offset + item * WARP * sizeof(unsigned));
}

// Always stable. Ballots find the lanes with equal keys, and the last of them carries the count to the next round.
template <int BLOCK, int ITEMS>
__device__ void place_by_ballots(Segment& segment, Turns& turns, const unsigned char* __restrict__ keys, int length) {
  turns.take<BLOCK>([&] {
#pragma unroll 1
    for (int item = 0; item < ITEMS; ++item) {
      const int index = (warp_id() * ITEMS + item) * WARP + lane_id();
      const unsigned key = index < length ? keys[index] : BINS - 1;
      unsigned equal = ALL_LANES;
#pragma unroll
      for (int bit = 0; bit < 8; ++bit) {
        const bool set = key >> bit & 1;
        const unsigned ballot = __ballot_sync(ALL_LANES, set);
        equal &= set ? ballot : ~ballot;
      }
      const unsigned counted = segment.counters[key] + count_lower(equal);
      __syncwarp();
      if (equal >> lane_id() == 1) segment.counters[key] = counted + 1;
      __syncwarp();
      write_tag(segment, counted, index * sizeof(unsigned));
    }
  });
}
