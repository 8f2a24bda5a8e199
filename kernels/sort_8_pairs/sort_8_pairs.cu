// The stable sort of pairs: sort_8_a's split for the values, and sort_8's fill for the keys.
//
// A segment is grouped in shared memory as tags: a key above its index, so that a stable order is an ascending
// one. Atomics give the ranks. The order is checked on the way out, and a block that finds it broken does its
// segment again with ballots.
//
// What costs most is a write to part of a 32-byte sector. So no key is scattered, and each key's run of tags
// starts at the same offset within a sector as its values will, which leaves only the run's two ends partial.
#include "../common/async_copy.cuh"
#include "counting.cuh"
#include "ranking.cuh"

constexpr int SECTOR = 32 / sizeof(unsigned);
constexpr unsigned GAP = ~0u;

template <int BLOCK>
struct Segment {
  unsigned values[SEGMENT];
  // The counters are done with by the time the tags arrive.
  union {
    unsigned warp_counts[BLOCK / WARP][BINS];
    unsigned tags[SEGMENT + SECTOR * BINS];
  };
  // For each key, what turns a tag's place here into its place in the output; and where it ends in the output.
  unsigned shifts[BINS], ends[BINS];
  uint2 scan_totals[BINS / WARP];
  int first_tag, last_tag;
};

// For the thread that owns a key: its count in all the input, and its own and the next key's in earlier segments.
struct Bin { unsigned total, earlier, next_earlier; };

struct Gap { unsigned first, length; };

// Turns each warp's counts into the place of its first tag of each key. Returns the gap after this thread's run.
template <int BLOCK>
__device__ Gap lay_out(Segment<BLOCK>& segment, Bin bin) {
  const int key = threadIdx.x;
  unsigned count = 0, gap = 0, here = 0, end = 0;
  if (key < BINS) {
#pragma unroll
    for (int warp = 0; warp < BLOCK / WARP; ++warp) count += segment.warp_counts[warp][key];
    gap = key + 1 < BINS ? (bin.total + bin.next_earlier - bin.earlier - count) % SECTOR : 0;
    here = warp_inclusive_scan(count + gap + (key ? 0 : bin.earlier % SECTOR));
    end = warp_inclusive_scan(bin.total);
    if (lane_id() == WARP - 1) segment.scan_totals[warp_id()] = {here, end};
  }
  __syncthreads();
  if (key < BINS) {
#pragma unroll
    for (int warp = 0; warp < BINS / WARP - 1; ++warp) {
      if (warp < warp_id()) here += segment.scan_totals[warp].x, end += segment.scan_totals[warp].y;
    }
    here -= count + gap;
    segment.shifts[key] = end - bin.total + bin.earlier - here;
    segment.ends[key] = end;
    if (key == 0) segment.first_tag = here;
#pragma unroll
    for (int warp = 0; warp < BLOCK / WARP; ++warp) {
      const unsigned own = segment.warp_counts[warp][key];
      segment.warp_counts[warp][key] = here;
      here += own;
    }
    if (key == BINS - 1) segment.last_tag = here - 1;
  }
  __syncthreads();
  // The last run gets one too, for its last tag to be compared with.
  return {here, key == BINS - 1 ? 1 : gap};
}

// SURE: any length, and ranks that need no check. Otherwise the segment is whole.
template <int BLOCK, bool SURE>
__device__ void group_tags(Segment<BLOCK>& segment, const unsigned char* __restrict__ keys, int length, Bin bin) {
  constexpr int ITEMS = SEGMENT / BLOCK;
  const int first = warp_id() * WARP * ITEMS + lane_id();
  // What a short segment lacks sorts last, and is never stored.
  unsigned ranked[ITEMS];
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    ranked[item] = !SURE || first + item * WARP < length ? keys[first + item * WARP] : BINS - 1;
  }
  unsigned* counts = segment.warp_counts[warp_id()];
  for (int key = lane_id(); key < BINS; key += WARP) counts[key] = 0;
  __syncwarp();
  SURE ? rank_by_ballots(ranked, counts) : rank_by_atomics(ranked, counts);
  __syncthreads();
  const Gap gap = lay_out(segment, bin);
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) ranked[item] += counts[ranked[item] >> KEY_SHIFT];
  __syncthreads();
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    segment.tags[ranked[item] & BELOW_KEY] = (ranked[item] & ~BELOW_KEY) | (first + item * WARP);
  }
  for (unsigned i = 0; i < gap.length; ++i) segment.tags[gap.first + i] = GAP;
  wait_for_copies<0>();
  __syncthreads();
}

// Returns whether this thread met tags out of order.
template <int BLOCK>
__device__ bool store_values(const Segment<BLOCK>& segment, int length, unsigned* __restrict__ sorted_values) {
  const int last = segment.last_tag;
  bool unstable = false;
#pragma unroll 4
  for (int i = threadIdx.x + (int(threadIdx.x) < segment.first_tag ? BLOCK : 0); i <= last; i += BLOCK) {
    const unsigned tag = segment.tags[i], index = tag & BELOW_KEY;
    // A gap's index is past any length.
    if (index >= length) continue;
    unstable |= tag > segment.tags[i + 1];
    sorted_values[segment.shifts[tag >> KEY_SHIFT] + i] = segment.values[index];
  }
  return unstable;
}

// Rare, and kept out of line so that it takes no registers from the usual path.
template <int BLOCK>
__device__ __noinline__ void sort_surely(Segment<BLOCK>& segment, const unsigned char* keys, int length, Bin bin,
                                         unsigned* sorted_values) {
  group_tags<BLOCK, true>(segment, keys, length, bin);
  store_values(segment, length, sorted_values);
}

// Writes the keys that belong at this block's own stretch of the output.
__device__ void fill_keys(const unsigned (&ends)[BINS], int length, unsigned char* __restrict__ sorted_keys) {
  constexpr int SIZE = Pack<unsigned char>::SIZE;
  for (int done = threadIdx.x * SIZE; done < length; done += blockDim.x * SIZE) {
    const unsigned place = blockIdx.x * SEGMENT + done;
    unsigned key = 0;
#pragma unroll
    for (int step = BINS / 2; step > 0; step /= 2) key += ends[key + step - 1] <= place ? step : 0;
    if (ends[key] - place >= SIZE) {
      const unsigned word = key * 0x01010101;
      *reinterpret_cast<uint4*>(sorted_keys + place) = {word, word, word, word};
      continue;
    }
    for (int i = 0; i < min(SIZE, length - done); ++i) {
      while (ends[key] <= place + i) ++key;
      sorted_keys[place + i] = key;
    }
  }
}

template <int BLOCK, int BLOCKS_PER_SM, int SHARED_BYTES>
__global__ void __launch_bounds__(BLOCK, BLOCKS_PER_SM)
    scatter_pairs(const unsigned char* __restrict__ keys, const unsigned* __restrict__ values,
                  const unsigned* within_group, const unsigned* before_group, const unsigned* totals,
                  unsigned char* __restrict__ sorted_keys, unsigned* __restrict__ sorted_values, int group_size,
                  int groups, size_t n) {
  static_assert(sizeof(Segment<BLOCK>) <= SHARED_BYTES, "the YAML's `shared` must cover a Segment");
  extern __shared__ uint4 memory[];
  auto& segment = *reinterpret_cast<Segment<BLOCK>*>(memory);
  const int length = segment_length(n);
  keys += size_t(blockIdx.x) * SEGMENT;
  values += size_t(blockIdx.x) * SEGMENT;
  const auto earlier = [&](int key) {
    return before_group[key * groups + blockIdx.x / group_size] + within_group[size_t(blockIdx.x) * BINS + key];
  };
  const int key = threadIdx.x;
  const Bin bin = key < BINS ? Bin{totals[key], earlier(key), earlier((key + 1) % BINS)} : Bin{};

  bool sorted = false;
  if (length == SEGMENT) {
    // The values travel while the keys are ranked.
#pragma unroll
    for (int done = 0; done < SEGMENT / 4; done += BLOCK) {
      copy_async(as_packs(segment.values) + done + threadIdx.x, as_packs(values) + done + threadIdx.x);
    }
    commit_copies();
    group_tags<BLOCK, false>(segment, keys, length, bin);
    sorted = !__syncthreads_or(store_values(segment, SEGMENT, sorted_values));
  } else {
    for (int i = threadIdx.x; i < length; i += BLOCK) segment.values[i] = values[i];
  }
  if (!sorted) sort_surely(segment, keys, length, bin, sorted_values);
  fill_keys(segment.ends, length, sorted_keys);
}
