// A grouped segment's way out. What costs memory most is a write to part of a sector, so whole ones go at once, and
// the end of a run waits in registers for the next segment to fill its sector.
#pragma once

#include "../common/pack.cuh"
#include "segment.cuh"

// Returns whether this thread met tags out of order.
template <int BLOCK>
__device__ bool store_whole_sectors(const Segment& segment, int length, unsigned* __restrict__ sorted_values) {
  constexpr int AT_ONCE = 4;
  const int end = segment.runs[BINS - 1].end;
  const unsigned padding = (BINS - 1u) << KEY_SHIFT | length * sizeof(unsigned);
  const unsigned own_sector = ((1u << SECTOR) - 1) << lane_id() / SECTOR * SECTOR;
  // Padding that has changed places with a value.
  bool unstable = segment.tags[end - 1] != GAP && segment.tags[end - 1] >= padding;
#pragma unroll 1
  for (int first = threadIdx.x; first - lane_id() < end; first += AT_ONCE * BLOCK) {
    unsigned tags[AT_ONCE], values[AT_ONCE], shifts[AT_ONCE];
#pragma unroll
    for (int i = 0; i < AT_ONCE; ++i) tags[i] = first + i * BLOCK < end ? segment.tags[first + i * BLOCK] : GAP;
#pragma unroll
    for (int i = 0; i < AT_ONCE; ++i) {
      values[i] = tags[i] != GAP ? segment.value_of(tags[i]) : 0;
      shifts[i] = segment.shifts[tags[i] >> KEY_SHIFT];
      unstable |= tags[i] > (tags[i] != GAP ? segment.tags[first + i * BLOCK + 1] : GAP);
    }
#pragma unroll
    for (int i = 0; i < AT_ONCE; ++i) {
      const bool is_whole = !(__ballot_sync(ALL_LANES, tags[i] == GAP) & own_sector);
      if (is_whole) sorted_values[shifts[i] + first + i * BLOCK] = values[i];
    }
  }
  return unstable;
}

// Each SECTOR neighbouring threads hold a key's unfinished sector.
template <int BLOCK>
struct PartialSectors {
  static constexpr int KEYS_AT_ONCE = BLOCK / SECTOR, ROUNDS = (BINS + KEYS_AT_ONCE - 1) / KEYS_AT_ONCE;
  unsigned values[ROUNDS] = {}, held = 0;

  __device__ void store(const Segment& segment, bool is_last, unsigned* __restrict__ sorted_values) {
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
      const unsigned key = round * KEYS_AT_ONCE + threadIdx.x / SECTOR, bit = 1u << round;
      if (BINS % KEYS_AT_ONCE && key >= BINS) break;
      const Run run = segment.runs[key];
      const unsigned shift = segment.shifts[key];
      const unsigned head = run.first / SECTOR * SECTOR + threadIdx.x % SECTOR;
      const unsigned tail = run.end / SECTOR * SECTOR + threadIdx.x % SECTOR;
      const auto take = [&](unsigned at) { values[round] = segment.value_of(segment.tags[at]), held |= bit; };
      const auto put = [&](unsigned at) {
        if (held & bit) sorted_values[shift + at] = values[round];
        held &= ~bit;
      };
      if (run.first % SECTOR && head < tail) {
        if (head >= run.first) take(head);
        put(head);
      }
      if (run.first <= tail && tail < run.end) take(tail);
      if (is_last) put(tail);
    }
  }
};

// Writes the keys that belong at a stretch of the output.
__device__ void fill_keys(const unsigned (&ends)[BINS], unsigned first, int length,
                          unsigned char* __restrict__ sorted) {
  constexpr int SIZE = Pack<unsigned char>::SIZE;
  for (int done = threadIdx.x * SIZE; done < length; done += blockDim.x * SIZE) {
    const unsigned place = first + done;
    unsigned key = 0;
#pragma unroll
    for (int step = BINS / 2; step > 0; step /= 2) key += ends[key + step - 1] <= place ? step : 0;
    if (ends[key] - place >= SIZE) {
      const unsigned word = key * 0x01010101;
      *reinterpret_cast<uint4*>(sorted + place) = {word, word, word, word};
      continue;
    }
#pragma unroll 1
    for (int i = 0; i < min(SIZE, length - done); ++i) {
      while (ends[key] <= place + i) ++key;
      sorted[place + i] = key;
    }
  }
}
