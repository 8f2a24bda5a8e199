// A segment in shared memory, and where each key's run lies in it and in the output.
//
// It is grouped as tags: a key above its value's offset, so that a stable order is an ascending one. Each run has whole
// sectors of 32 bytes to itself, and lies within them as its values will in the output.
#pragma once

#include "../common/bulk_copy.cuh"
#include "../sort_8/segments.cuh"

constexpr int SECTOR = 32 / sizeof(unsigned), KEY_SHIFT = 24;
constexpr unsigned BELOW_KEY = (1u << KEY_SHIFT) - 1, GAP = ~0u;
// Each lane has a spare counter, which gives this mark and no place.
constexpr unsigned UNPLACED = 1u << (KEY_SHIFT - 1);

struct alignas(4) Run { unsigned short first, end; };

struct Segment {
  unsigned values[SEGMENT];
  // The keys pass through here, and are in registers by the time the tags arrive.
  alignas(16) unsigned tags[SEGMENT + 2 * (SECTOR - 1) * BINS + SECTOR];
  Run runs[BINS];
  // For each key: itself above its next tag's place; what turns a place here into one in the output; its end there.
  unsigned counters[BINS + WARP], shifts[BINS], ends[BINS];
  unsigned scan_totals[BINS / WARP];
  Mbarrier arrival, turns[WARP];

  __device__ unsigned value_of(unsigned tag) const {
    return *reinterpret_cast<const unsigned*>(reinterpret_cast<const char*>(values) + (tag & BELOW_KEY));
  }
};

// The sum of `own` over the threads before this one, of the first BINS. The whole block calls it.
__device__ inline unsigned sum_of_lower_keys(Segment& segment, unsigned own) {
  unsigned sum = 0;
  if (threadIdx.x < BINS) {
    sum = warp_inclusive_scan(own);
    if (lane_id() == WARP - 1) segment.scan_totals[warp_id()] = sum;
  }
  __syncthreads();
  if (threadIdx.x < BINS) {
#pragma unroll
    for (int warp = 0; warp < BINS / WARP - 1; ++warp) sum += warp < warp_id() ? segment.scan_totals[warp] : 0;
  }
  return sum - own;
}

// The thread that owns a key says how many the segment has, and where they go in the output.
__device__ inline void lay_out(Segment& segment, unsigned count, unsigned place) {
  const unsigned key = threadIdx.x, room = (place % SECTOR + count + SECTOR - 1) / SECTOR * SECTOR;
  const unsigned start = sum_of_lower_keys(segment, room), first = start + place % SECTOR;
  if (key >= BINS) return;
  segment.counters[key] = key << KEY_SHIFT | first;
  if (key < WARP) segment.counters[BINS + key] = UNPLACED;
  segment.shifts[key] = place - first;
  segment.runs[key] = {static_cast<unsigned short>(first), static_cast<unsigned short>(first + count)};
  // The very last tag needs one to be compared with.
  if (key == BINS - 1) segment.tags[start + room] = GAP;
  if (room == 0) return;
  auto* sectors = reinterpret_cast<uint4*>(segment.tags + start);
#pragma unroll
  for (int i = 0; i < SECTOR / 4; ++i) sectors[i] = sectors[room / 4 - 1 - i] = {GAP, GAP, GAP, GAP};
}
