// The stable sort of pairs: sort_8_a's split for the values, and sort_8's fill for the keys.
//
// Shared memory is the bottleneck, so a key meets it as seldom as can be. The first kernel's counts lay a segment out
// beforehand, and the warps take turns at one set of counters: a single atomic then gives a key its place. The order is
// checked on the way out, and a block that finds it broken does its share again with ballots.
#include "counting.cuh"
#include "loading.cuh"
#include "ranking.cuh"
#include "storing.cuh"

// A block takes a `stretch` of segments, so that each of its runs goes on where the last segment's ended.
template <int BLOCK, int BLOCKS_PER_SM, int SHARED_BYTES>
__global__ void __launch_bounds__(BLOCK, BLOCKS_PER_SM)
    scatter_pairs(const unsigned char* __restrict__ keys, const unsigned* __restrict__ values,
                  const unsigned* __restrict__ within_group, const unsigned* __restrict__ before_group,
                  const unsigned* __restrict__ totals, unsigned char* __restrict__ sorted_keys,
                  unsigned* __restrict__ sorted_values, unsigned group_size, unsigned stretch, unsigned segments,
                  unsigned n) {
  static_assert(sizeof(Segment) <= SHARED_BYTES, "the YAML's `shared` must cover a Segment");
  extern __shared__ uint4 memory[];
  auto& segment = *reinterpret_cast<Segment*>(memory);
  constexpr int ITEMS = SEGMENT / BLOCK;
  const unsigned key = threadIdx.x;
  const auto length_of = [&](unsigned index) -> int { return min(unsigned(SEGMENT), n - index * SEGMENT); };

  ValueCopier copier(segment.arrival);
  Turns turns(segment.turns);
  Keys<ITEMS> fetched;
  unsigned in_earlier_groups, before, through;
  const auto fetch = [&](unsigned index) {
    fetched.fetch(keys + index * SEGMENT, length_of(index));
    in_earlier_groups = key < BINS ? before_group[index / group_size * BINS + key] : 0;
    before = key < BINS && index % group_size ? within_group[(index - 1) * BINS + key] : 0;
    through = key < BINS ? within_group[index * BINS + key] : 0;
  };
  const unsigned first_index = blockIdx.x * stretch, last_index = min(first_index + stretch, segments) - 1;
  fetch(first_index);
  const unsigned total = key < BINS ? totals[key] : 0, start = sum_of_lower_keys(segment, total);
  if (key < BINS) segment.ends[key] = start + total;
  __syncthreads();

  for (bool by_ballots = false;; by_ballots = true) {
    PartialSectors<BLOCK> partial;
    bool unstable = false;
    for (unsigned index = first_index; index <= last_index; ++index) {
      const unsigned first = index * SEGMENT, length = length_of(index);
      // The values travel while the keys are placed.
      copier.start(segment, values + first, length);
      unsigned dealt[ITEMS];
      fetched.deal(segment, keys + first, length, dealt);
      lay_out(segment, through - before, start + in_earlier_groups + before);
      __syncthreads();

      // The sorted keys are filled in while a warp has nothing else to do.
      const bool waits_long = warp_id() >= BLOCK / WARP / 2;
      if (waits_long) fill_keys(segment.ends, first, length, sorted_keys);
      if (by_ballots) {
        place_by_ballots<BLOCK, ITEMS>(segment, turns, keys + first, length);
      } else {
        place_by_atomics<BLOCK>(segment, turns, dealt);
      }
      if (!waits_long) fill_keys(segment.ends, first, length, sorted_keys);
      copier.wait();
      __syncthreads();

      fetch(index < last_index ? index + 1 : first_index);
      partial.store(segment, index == last_index, sorted_values);
      unstable |= store_whole_sectors<BLOCK>(segment, length, sorted_values);
      __syncthreads();
    }
    if (!__syncthreads_or(unstable) || by_ballots) return;
  }
}
