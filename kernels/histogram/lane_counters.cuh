// A block's histogram in shared memory, with a copy of every bin for each lane.
//
// Lane l only ever touches bank l, so a warp's 32 atomics never conflict, whatever the keys are.
#pragma once

#include "../common/bins.cuh"
#include "../common/warp.cuh"

struct alignas(16) LaneCounters {
  unsigned counts[BINS][WARP];

  __device__ void clear() {
    for (int bin = warp_id(); bin < BINS; bin += blockDim.x / WARP) counts[bin][lane_id()] = 0;
  }

  __device__ void add(unsigned key) { atomicAdd(&counts[key][lane_id()], 1u); }

  __device__ void add_all(uint4 packed) {
    const unsigned words[] = {packed.x, packed.y, packed.z, packed.w};
#pragma unroll
    for (int key = 0; key < 16; ++key) add(__byte_perm(words[key / 4], 0, 0x4440 + key % 4));
  }

  template <class Count>
  __device__ Count total(int bin) const {
    Count sum = 0;
    // Each bin starts at other lanes, which keeps these reads free of conflicts too.
#pragma unroll
    for (int step = 0; step < WARP / 4; ++step) {
      const uint4 four = reinterpret_cast<const uint4*>(counts[bin])[(bin + step) % (WARP / 4)];
      sum += Count(four.x) + four.y + four.z + four.w;
    }
    return sum;
  }

  template <class Count>
  __device__ void flush(Count* totals) const {
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
      if (const Count count = total<Count>(bin)) atomicAdd(&totals[bin], count);
    }
  }
};
