// A segment's way in: its keys to registers, and its values to shared memory.
#pragma once

#include "../common/async_copy.cuh"
#include "../common/bulk_copy.cuh"
#include "segment.cuh"

// What a short segment lacks is the highest key: that padding sorts last, and is never stored.
template <int ITEMS>
struct Keys {
  static constexpr int WORDS = ITEMS / 4;
  unsigned words[WORDS];

  __device__ void fetch(const unsigned char* __restrict__ keys, int length) {
    const int first = warp_id() * WORDS * WARP + lane_id(), left = length / 4 - first;
#pragma unroll
    for (int word = 0; word < WORDS; ++word) {
      words[word] = word * WARP < left ? (reinterpret_cast<const unsigned*>(keys) + first)[word * WARP] : ~0u;
    }
  }

  // Neighbouring keys go to neighbouring lanes, by way of shared memory.
  __device__ void deal(Segment& segment, const unsigned char* __restrict__ keys, int length, unsigned (&dealt)[ITEMS]) {
    auto* staged = reinterpret_cast<unsigned char*>(segment.tags);
#pragma unroll
    for (int word = 0; word < WORDS; ++word) segment.tags[(warp_id() * WORDS + word) * WARP + lane_id()] = words[word];
    __syncwarp();
    if (lane_id() < length % 4 && length / (WARP * ITEMS) == warp_id()) {
      staged[length - 1 - lane_id()] = keys[length - 1 - lane_id()];
    }
    __syncwarp();
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) dealt[item] = staged[(warp_id() * ITEMS + item) * WARP + lane_id()];
  }
};

// Hopper's bulk copy leaves the threads' own path to shared memory free. A barrier must follow its setting up.
struct ValueCopier {
  Mbarrier& arrival;
  int parity = 0;

  __device__ explicit ValueCopier(Mbarrier& arrival) : arrival(arrival) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0) arrival.expect_threads(1), show_to_copies();
#endif
  }

  __device__ void start(Segment& segment, const unsigned* __restrict__ values, int length) {
    const int packs = length / 4;
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == blockDim.x - 1) {
      arrival.arrive_and_expect(16 * packs);
      if (packs) load_bytes(segment.values, values, 16 * packs, arrival);
    }
#else
    for (int i = threadIdx.x; i < packs; i += blockDim.x) {
      copy_async(as_packs(segment.values) + i, as_packs(values) + i);
    }
    commit_copies();
#endif
    if (threadIdx.x < length % 4) segment.values[4 * packs + threadIdx.x] = values[4 * packs + threadIdx.x];
  }

  __device__ void wait() {
#if __CUDA_ARCH__ >= 900
    arrival.wait(parity), parity ^= 1;
#else
    wait_for_copies<0>();
#endif
  }
};
