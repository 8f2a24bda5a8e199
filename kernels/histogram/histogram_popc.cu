// Counting with no atomics in the loop. A ballot on each bit of the keys tells every lane all 32 keys at once;
// a lane ANDs the ballots, or their complements, into the set of keys that equal its bin, and counts that set.
//
// Lane l owns the bins whose low five bits are l: one bin for 5-bit keys, eight for 8-bit keys. Its speed does
// not depend on the keys, but it spends far more instructions on each than a shared atomic does today.
#include "../common/warp.cuh"

constexpr int LANE_BITS = 5;

template <int BITS>
__global__ void histogram_popc(const unsigned char* __restrict__ keys, unsigned* counts, size_t n) {
  constexpr int OWNED = 1 << (BITS - LANE_BITS), BINS = 1 << BITS;
  unsigned tallies[OWNED] = {};
  const size_t stride = size_t(gridDim.x) * blockDim.x;
  for (size_t first = size_t(blockIdx.x) * blockDim.x + warp_id() * WARP; first < n; first += stride) {
    const bool present = first + lane_id() < n;
    const unsigned key = present ? keys[first + lane_id()] : 0;
    unsigned ballots[BITS], low_bits_match = __ballot_sync(ALL_LANES, present);
#pragma unroll
    for (int bit = 0; bit < BITS; ++bit) ballots[bit] = __ballot_sync(ALL_LANES, key >> bit & 1);
#pragma unroll
    for (int bit = 0; bit < LANE_BITS; ++bit) low_bits_match &= lane_id() >> bit & 1 ? ballots[bit] : ~ballots[bit];
#pragma unroll
    for (int high = 0; high < OWNED; ++high) {
      unsigned equal = low_bits_match;
#pragma unroll
      for (int bit = LANE_BITS; bit < BITS; ++bit)
        equal &= high >> (bit - LANE_BITS) & 1 ? ballots[bit] : ~ballots[bit];
      tallies[high] += __popc(equal);
    }
  }

  __shared__ unsigned own[BINS];
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) own[bin] = 0;
  __syncthreads();
#pragma unroll
  for (int high = 0; high < OWNED; ++high) atomicAdd(&own[high * WARP + lane_id()], tallies[high]);
  __syncthreads();
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) atomicAdd(&counts[bin], own[bin]);
}
