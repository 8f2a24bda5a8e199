// Counts the memory transactions that a GPU would make, as Nsight Compute defines them.
//
// A warp's lanes run one after another here, so each request is put together from their accesses: lanes belong to one
// request if they come to a probe in the same turn of each loop around it. ptx/probes.py works those turns out.
//
// The first cluster shows what one costs. If all would cost too much, the rest are cut into equal runs, and one cluster
// of each run stands for it. Its place in the run varies, so that no column of a grid is favoured.
#include "core.h"

u64 emu_callers_turn;

namespace emu {

bool counting;

namespace {

constexpr u64 ACCESSES_FOR_A_LAUNCH = 1 << 23, LEAST_RUNS = 8;
constexpr u32 BUCKETS = 1 << 16, MOST_REQUESTS = 1 << 19, SECTOR = 32, BANKS = 32, WORD = 4, LINE = BANKS * WORD;

struct Request {
  const Warp* warp;
  u64 turn;
  u32 probe, access, manner, lanes, zeroed_lanes, next;
  double weight;
  u64 addresses[WARP];
  u32 others[WARP];
};

// Chained by their indices. The first is not used, as 0 ends a chain.
List<Request> requests;
u32 buckets[BUCKETS], vacant, waiting;
Count* counts;
u64 accesses, first_sampled, run_length, cluster_total;

u64 mixed(u64 value) { return (value ^ value >> 29) * 0x9e3779b97f4a7c15 >> 20; }

u32& bucket_of(const Warp* of, u32 probe, u64 turn) {
  return buckets[mixed(u64(of) * 31 + probe + turn * 8191) % BUCKETS];
}

u64 length_of_run(u64 start) { return cluster_total - start < run_length ? cluster_total - start : run_length; }
u64 start_of_run(u64 cluster) { return cluster - (cluster - first_sampled) % run_length; }
u64 chosen_in_run(u64 start) { return start + mixed(mixed(start)) % length_of_run(start); }

u64 weight_of(u64 cluster) {
  if (run_length < 2 || cluster < first_sampled) return 1;
  const u64 start = start_of_run(cluster);
  return cluster == chosen_in_run(start) ? length_of_run(start) : 0;
}

template <class Key>
u32 distinct(const Request& request, u32 lanes, Key key_of) {
  u64 keys[WARP];
  u32 count = 0;
  for_each(request.lanes & lanes, [&](u32 lane) {
    u32 at = count;
    for (keys[count] = key_of(lane); at && keys[at - 1] != keys[count];) --at;
    count += !at;
  });
  return count;
}

u32 bytes_of(const Request& request) { return request.access & BYTES_MASK; }

// The lanes that one wavefront of shared memory can serve.
u32 group_of(const Request& request) { return LINE / larger(bytes_of(request), WORD); }

u32 lanes_from(u32 first, u32 count) { return ~0u >> (WARP - count) << first; }

// A copy past L1 moves at once what goes to one line of shared memory, with the same swizzle.
u64 piece_of_copy(u64 source, u64 target) { return u16(target) / LINE * LINE + (source ^ target) % LINE; }

u32 sectors(const Request& request) {
  return distinct(request, ~0u, [&](u32 lane) {
    const u64 address = request.addresses[lane];
    if (request.manner != AS_COPY_PAST_L1) return address / SECTOR;
    return address / SECTOR << 18 | lane / group_of(request) << 16 | piece_of_copy(address, request.others[lane]);
  });
}

// The most that any bank is asked for. Without `broadcasts`, lanes take turns even for the same word.
template <class Address>
u32 busiest_bank(const Request& request, const Address* addresses, u32 lanes, bool broadcasts) {
  u64 words[WARP];
  u32 in_bank[BANKS] = {}, count = 0, most = 0;
  for_each(request.lanes & lanes, [&](u32 lane) {
    u32 at = broadcasts ? count : 0;
    for (words[count] = addresses[lane] / WORD; at && words[at - 1] != words[count];) --at;
    if (!at) most = larger(most, ++in_bank[words[count++] % BANKS]);
  });
  return most;
}

u32 wavefronts_of_group(const Request& request, u32 lanes) {
  const u32 reading = lanes & ~request.zeroed_lanes;
  if (request.manner == AS_COPY_PAST_L1) {
    const u64* to = request.addresses;
    const u32* from = request.others;
    const u32 pieces = distinct(request, reading, [&](u32 at) { return piece_of_copy(from[at], to[at]); });
    const u32 sources = distinct(request, reading, [&](u32 at) { return from[at] / LINE; });
    return larger(larger(pieces, sources), distinct(request, lanes, [&](u32 at) { return to[at] / LINE; }));
  }
  const u32 own = busiest_bank(request, request.addresses, lanes, request.manner != AS_ATOMIC);
  // A copy through L1 also reads that, in the same banks.
  return request.manner == AS_COPY ? larger(own, busiest_bank(request, request.others, reading, false)) : own;
}

bool pairs_agree(const Request& request, u32 lanes, u32 distance) {
  bool agree = true;
  for_each(request.lanes & lanes, [&](u32 lane) {
    const u32 other = lane ^ distance;
    agree &= !(request.lanes >> other & 1) || request.addresses[lane] == request.addresses[other];
  });
  return agree;
}

// Wide accesses go in groups of lanes. Two groups of loads merge if lanes read in pairs, and no bank is asked twice.
u32 wavefronts(const Request& request) {
  const u32 group = group_of(request);
  if (group == WARP) return wavefronts_of_group(request, ~0u);
  u32 count = 0;
  for (u32 first = 0; first < WARP; first += 2 * group) {
    const u32 both = lanes_from(first, 2 * group), lower = lanes_from(first, group);
    const bool may_merge =
        request.manner == AS_LOAD && (pairs_agree(request, both, 1) || pairs_agree(request, both, 2));
    if (may_merge && wavefronts_of_group(request, both) == 1)
      ++count;
    else
      count += wavefronts_of_group(request, lower) + wavefronts_of_group(request, both - lower);
  }
  return count;
}

// The commonest distance between neighbouring lanes, if most have it.
s64 stride_of(const Request& request) {
  s64 distances[WARP];
  u32 count = 0, last = WARP;
  for_each(request.lanes, [&](u32 lane) {
    if (last < WARP) distances[count++] = request.addresses[lane] - request.addresses[last];
    last = lane;
  });
  for (u32 at = 0; at < count; ++at) {
    u32 same = 0;
    for (u32 other = 0; other < count; ++other) same += distances[other] == distances[at];
    if (4 * same >= 3 * count) return distances[at];
  }
  return NO_STRIDE;
}

struct Cost {
  double spent, filled;
  bool is_guessed;
};

Cost cost_of(const Request& request, bool is_shared) {
  if (request.manner == AS_WGMMA) {
    // The tensor cores read whole lines, and each of the four warps is charged its share.
    const double share = request.others[0] / (4.0 * LINE);
    return {share, share};
  }
  const u32 unit = is_shared ? LINE : SECTOR;
  Cost cost{double(is_shared ? wavefronts(request) : sectors(request)),
            double((__builtin_popcount(request.lanes) * bytes_of(request) + unit - 1) / unit)};
  if (request.manner == AS_COPY_PAST_L1 && request.zeroed_lanes && request.zeroed_lanes != request.lanes) {
    // Where some lanes copy and others get zeros, the former are served once more.
    Request again = request;
    again.lanes &= ~request.zeroed_lanes, again.zeroed_lanes = 0;
    const Cost more = cost_of(again, is_shared);
    cost.spent += more.spent, cost.filled += more.filled, cost.is_guessed = cost.spent > cost.filled;
  }
  return cost;
}

void settle(u32& link) {
  const u32 index = link;
  Request& request = requests.items[index];
  const bool is_shared = (request.access & SPACE_MASK) == SHARED;
  const auto [spent, filled, is_guessed] = cost_of(request, is_shared);
  const u32 wasted = spent > filled ? spent - filled : 0;
  Count& count = counts[2 * request.probe + is_shared];
  count.requests += request.weight, count.transactions += request.weight * spent;
  count.ideal += request.weight * (spent - wasted), count.guessed += request.weight * spent * is_guessed;
  if (wasted > count.most_wasted) {
    count.most_wasted = wasted, count.stride = stride_of(request);
    const u64 address = request.addresses[__builtin_ctz(request.lanes)];
    const u32 slot = address % (1 << RANK_SHIFT) >> SLOT_SHIFT;
    const Region* region = is_shared ? nullptr : region_at(address, 1);
    count.array = region                                     ? region->name
                  : is_shared && slot < launch->shared_count ? launch->shared[slot].name
                                                             : nullptr;
  }
  link = request.next, request.next = vacant, vacant = index, --waiting;
}

void settle_requests() {
  for (u32 index = 1; waiting && index < requests.count; ++index) {
    const Request& request = requests.items[index];
    for (u32& link = bucket_of(request.warp, request.probe, request.turn); link;) settle(link);
  }
}

}  // namespace

void begin_counting(u64 count) { cluster_total = count, accesses = run_length = 0; }

u64 choose_counted(u64 next) {
  settle_requests();
  if (next && !run_length) {
    const u64 runs = larger(ACCESSES_FOR_A_LAUNCH / (accesses / next + WARP * warp_count), LEAST_RUNS);
    first_sampled = next, run_length = larger((cluster_total - next + runs - 1) / runs, u64(1));
  }
  for (; may_skip && next < cluster_total && !weight_of(next); ++next) is_stale = true;
  return next;
}

// Null ends the counting.
EMU_EXPORT void emu_count_into(Count* two_for_each_probe) {
  counts = two_for_each_probe, counting = counts;
  memset(buckets, 0, sizeof buckets), requests.count = vacant = waiting = 0, requests.add({});
}

EMU_EXPORT void emu_count(u32 probe, u64 turn, u64 address, u32 access, u32 manner, u32 other) {
  const u64 weight = weight_of(block->rank / cluster_size);
  const u32 space = access & SPACE_MASK ?: emu_space_of(address);
  if (!weight || space == LOCAL) return;
  ++accesses, turn += space;
  u32 &first = bucket_of(&warp(), probe, turn), *link = &first;
  for (; *link; link = &requests.items[*link].next) {
    const Request& other = requests.items[*link];
    if (other.warp == &warp() && other.probe == probe && other.turn == turn) break;
  }
  if (!*link) {
    if (++waiting > MOST_REQUESTS) fail(Failure::unsupported, NO_SITE, "room to count so long a loop");
    u32 index = vacant;
    if (index)
      vacant = requests.items[index].next;
    else
      index = requests.count, requests.add({});
    requests.items[index] = {&warp(), turn, probe, access | space, manner & ~ZEROS, 0, 0, first, double(weight)};
    *(link = &first) = index;
  }
  Request& request = requests.items[*link];
  request.addresses[lane()] = space == SHARED ? u32(address) : address, request.others[lane()] = other;
  request.zeroed_lanes |= u32(manner >= ZEROS) << lane();
  if (!(warp().alive & ~(request.lanes |= 1u << lane()))) settle(*link);
}

}  // namespace emu
