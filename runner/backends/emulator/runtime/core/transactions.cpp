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
constexpr u32 BUCKETS = 1 << 16, MOST_REQUESTS = 1 << 19, SECTOR = 32, BANKS = 32, WORD = 4;

struct Request {
  const Warp* warp;
  u64 turn;
  u32 probe, access, lanes, next;
  double weight;
  u64 addresses[WARP];
};

// Chained by their indices. The first is not used, as 0 ends a chain.
List<Request> requests;
u32 buckets[BUCKETS], vacant, waiting;
Count* counts;
u64 accesses, first_sampled, run_length, cluster_total;

u64 mixed(u64 value) { return (value ^ value >> 29) * 0x9e3779b97f4a7c15 >> 20; }

u32& bucket_of(const Warp* of, u32 probe, u64 turn) { return buckets[mixed(u64(of) * 31 + probe + turn * 8191) % BUCKETS]; }

u64 length_of_run(u64 start) { return cluster_total - start < run_length ? cluster_total - start : run_length; }
u64 start_of_run(u64 cluster) { return cluster - (cluster - first_sampled) % run_length; }
u64 chosen_in_run(u64 start) { return start + mixed(mixed(start)) % length_of_run(start); }

u64 weight_of(u64 cluster) {
  if (run_length < 2 || cluster < first_sampled) return 1;
  const u64 start = start_of_run(cluster);
  return cluster == chosen_in_run(start) ? length_of_run(start) : 0;
}

// The distinct pieces of so many bytes in which these lanes' accesses start.
u32 distinct(const Request& request, u32 lanes, u32 bytes, u64* pieces) {
  u32 count = 0;
  for_each(request.lanes & lanes, [&](u32 lane) {
    const u64 piece = request.addresses[lane] / bytes;
    u32 at = count;
    while (at && pieces[at - 1] != piece) --at;
    if (!at) pieces[count++] = piece;
  });
  return count;
}

bool pairs_agree(const Request& request, u32 distance) {
  bool agree = true;
  for_each(request.lanes, [&](u32 lane) {
    const u32 other = lane ^ distance;
    agree &= !(request.lanes >> other & 1) || request.addresses[lane] == request.addresses[other];
  });
  return agree;
}

struct Cost {
  u32 transactions, ideal;
};

Cost in_global_memory(const Request& request) {
  u64 pieces[WARP];
  const u32 bytes = request.access & BYTES_MASK;
  return {distinct(request, ~0u, SECTOR, pieces), (distinct(request, ~0u, bytes, pieces) * bytes + SECTOR - 1) / SECTOR};
}

// A wavefront carries one word of each bank, so wide accesses go in groups of lanes.
Cost in_shared_memory(const Request& request) {
  const u32 bytes = larger(request.access & BYTES_MASK, WORD), kind = request.access & KIND_MASK;
  u32 group = BANKS * WORD / bytes;
  if (group < WARP && kind == READ && (pairs_agree(request, 1) || pairs_agree(request, 2))) group *= 2;
  Cost cost{};
  for (u32 first = 0; first < WARP; first += group) {
    u64 pieces[WARP];
    u32 in_bank[BANKS] = {}, most = 0;
    const u32 count = distinct(request, ~0u >> (WARP - group) << first, bytes, pieces);
    for (u32 at = 0; at < count; ++at) most = larger(most, ++in_bank[pieces[at] * bytes / WORD % BANKS]);
    cost.transactions += most, cost.ideal += most > 0;
  }
  return cost;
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

void settle(u32& link) {
  const u32 index = link;
  Request& request = requests.items[index];
  const bool is_shared = (request.access & SPACE_MASK) == SHARED;
  const Cost cost = is_shared ? in_shared_memory(request) : in_global_memory(request);
  Count& count = counts[2 * request.probe + is_shared];
  count.requests += request.weight, count.transactions += request.weight * cost.transactions;
  count.ideal += request.weight * cost.ideal;
  if (cost.transactions > cost.ideal + count.most_wasted) {
    count.most_wasted = cost.transactions - cost.ideal, count.stride = stride_of(request);
    const u64 address = request.addresses[__builtin_ctz(request.lanes)];
    const u32 slot = address % (1 << RANK_SHIFT) >> SLOT_SHIFT;
    const Region* region = is_shared ? nullptr : region_at(address, 1);
    count.array = region ? region->name : is_shared && slot < launch->shared_count ? launch->shared[slot].name : nullptr;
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

EMU_EXPORT void emu_count(u32 probe, u64 turn, u64 address, u32 access) {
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
    if (index) vacant = requests.items[index].next;
    else index = requests.count, requests.add({});
    requests.items[index] = {&warp(), turn, probe, access | space, 0, first, double(weight)};
    *(link = &first) = index;
  }
  Request& request = requests.items[*link];
  request.addresses[lane()] = space == SHARED ? u32(address) : address;
  if (!(warp().alive & ~(request.lanes |= 1u << lane()))) settle(*link);
}

}  // namespace emu
