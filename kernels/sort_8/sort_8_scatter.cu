// A counting sort in its plainest form: each key goes straight to the next free place of its bin.
//
// A warp's 32 keys go to as many different places, so each 4-byte store costs memory a 32-byte sector.
#include "segments.cuh"

template <int BLOCK>
__global__ void __launch_bounds__(BLOCK)
    scatter(const unsigned char* __restrict__ keys, const unsigned* within_group, const unsigned* before_group,
            const unsigned* totals, int* __restrict__ sorted, int group_size, size_t n) {
  __shared__ unsigned places[BINS];
  find_places(within_group, before_group, totals, group_size, places);
  keys += size_t(blockIdx.x) * SEGMENT;
  for (int i = threadIdx.x; i < segment_length(n); i += BLOCK) sorted[atomicAdd(&places[keys[i]], 1u)] = keys[i];
}
