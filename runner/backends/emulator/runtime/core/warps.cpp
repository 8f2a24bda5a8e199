// What the lanes of a warp do together. Each waits until all that its mask names have come with the same request.
#include "core.h"

namespace emu {
namespace {

// What a shuffle gets from a lane that takes no part. It is undefined, but GPUs give 0, and kernels rely on that.
constexpr u32 FROM_AN_ABSENT_LANE = 0;

Thread* lanes_of(u32 warp) { return block->threads + warp * WARP; }
bool agree(const Thread& a, const Thread& b) { return a.mask == b.mask && a.combine == b.combine && a.mode == b.mode; }

void release_if_full(u32 index, u32 lane) {
  Warp& warp = block->warps[index];
  Thread* lanes = lanes_of(index);
  const u32 members = lanes[lane].mask & warp.alive;
  if (members & ~warp.meeting) return;
  bool all_agree = true;
  for_each(members, [&](u32 other) { all_agree &= agree(lanes[other], lanes[lane]); });
  if (!all_agree) return;
  warp.meeting &= ~members, warp.met = tick();
  lanes[lane].combine(lanes, members);
  wake(*block, index, members);
}

void shuffle(Thread* lanes, u32 members) {
  for_each(members, [&](u32 each) {
    const u32 source = lanes[each].argument;
    lanes[each].result = members >> source & 1 ? lanes[source].value : FROM_AN_ABSENT_LANE;
  });
}

void vote(Thread* lanes, u32 members) {
  u64 outcome = u64(members) << 32;
  for_each(members, [&](u32 each) { outcome |= lanes[each].value << each; });
  for_each(members, [&](u32 each) { lanes[each].result = outcome; });
}

void match(Thread* lanes, u32 members) {
  for_each(members, [&](u32 each) {
    lanes[each].result = u64(members) << 32;
    for_each(members, [&](u32 other) { lanes[each].result |= u64(lanes[other].value == lanes[each].value) << other; });
  });
}

void reduce(Thread* lanes, u32 members) {
  const Thread& first = lanes[__builtin_ctz(members)];
  s64 total = first.value;
  for_each(members & (members - 1), [&](u32 each) {
    const s64 value = lanes[each].value;
    const s64 by_operation[] = {total + value,        value < total ? value : total,
                                larger(total, value), total & value,
                                total | value,        total ^ value};
    total = by_operation[first.mode];
  });
  for_each(members, [&](u32 each) { lanes[each].result = total; });
}

}  // namespace

u64 meet(Site site, u32 mask, Combine combine, u32 mode, u64 value, u32 argument) {
  if (!(mask >> lane() & 1)) {
    fail(Failure::wrong, NO_SITE,
         "the warp function at " SITE " is called by lane %u, which its mask 0x%08x leaves out", site, lane(), mask);
  }
  Thread& own = *thread;
  own.site = site, own.combine = combine, own.mask = mask, own.mode = mode, own.value = value, own.argument = argument;
  if (has_knowledge) share_with_warp();
  warp().meeting |= 1u << lane();
  release_if_full(own.rank / WARP, lane());
  wait();
  return own.result;
}

void leave_meetings() {
  for_each(warp().meeting, [](u32 lane) {
    if (warp().meeting >> lane & 1) release_if_full(thread->rank / WARP, lane);
  });
}

// Once the rest of the warp has gone as far as it can, the lanes at the earliest place count as converged.
void release_converged(u32 warp) {
  Thread* lanes = lanes_of(warp);
  u32 &converging = block->warps[warp].converging, together = 0;
  Site earliest = NO_SITE;
  for_each(converging, [&](u32 lane) { earliest = lanes[lane].site < earliest ? lanes[lane].site : earliest; });
  for_each(converging, [&](u32 lane) { together |= u32(lanes[lane].site == earliest) << lane; });
  for_each(together, [&](u32 lane) { lanes[lane].result = together; });
  converging &= ~together;
  wake(*block, warp, together);
}

void report_any_meeting_deadlock() {
  for (u32 index = 0; index < warp_count; ++index) {
    const Warp& warp = block->warps[index];
    if (!warp.meeting) continue;
    const Thread* lanes = lanes_of(index);
    thread = lanes_of(index) + __builtin_ctz(warp.meeting);
    u32 absent = 0;
    for_each(thread->mask & warp.alive, [&](u32 lane) {
      if (!(warp.meeting >> lane & 1 && agree(lanes[lane], *thread))) absent = lane;
    });
    fail(Failure::wrong, NO_SITE,
         "divergent warp function at " SITE ": its mask 0x%08x names lane %u, which waits at " SITE " instead",
         thread->site, thread->mask, absent, lanes[absent].site);
  }
}

EMU_EXPORT u64 emu_shuffle(Site site, u32 mask, u32 mode, u32 value, u32 operand, u32 bounds) {
  const s32 own = lane(), step = operand % WARP, segment = bounds >> 8 & 31;
  const s32 first = own & segment, limit = first | (bounds & 31 & ~segment);
  const s32 by_mode[] = {own - step, own + step, own ^ step, first | (step & ~segment)}, source = by_mode[mode];
  const bool in_range = mode == SHUFFLE_UP ? source >= limit : source <= limit;
  return u64(in_range) << 32 | meet(site, mask, shuffle, mode, value, in_range ? source : own);
}

EMU_EXPORT u64 emu_vote(Site site, u32 mask, u32 mode, u32 yes) { return meet(site, mask, vote, mode, yes, 0); }
EMU_EXPORT u64 emu_match(Site site, u32 mask, u64 value) { return meet(site, mask, match, 0, value, 0); }
EMU_EXPORT u32 emu_reduce(Site site, u32 mask, u32 operation, s64 value) {
  return meet(site, mask, reduce, operation, value, 0);
}

// For instructions that need all 32 lanes, and whose operands are too many for a word.
EMU_EXPORT void emu_meet_whole_warp(Site site, Combine combine, void* operands) {
  if (~warp().alive) fail(Failure::wrong, site, "a matrix instruction needs all 32 lanes of its warp");
  meet(site, ~0u, combine, 0, u64(operands), 0);
}

EMU_EXPORT void emu_count_product(Site site) { ++warp().products, warp().product_site = site; }

// As the block ends. A GPU hangs, or faults, unless all four warps of a group come.
void check_warpgroups() {
  for (u32 index = 0; index < warp_count; ++index) {
    const Warp& warp = block->warps[index];
    for (u32 other = index & ~3u; warp.products && other <= (index | 3); ++other) {
      if (other < warp_count && block->warps[other].products >= warp.products) continue;
      fail(Failure::wrong, NO_SITE,
           "the wgmma at " SITE " needs all four warps of its warpgroup, and warp %u is missing", warp.product_site,
           other);
    }
  }
}

// A warp that asks for more registers waits until others have given enough up.
EMU_EXPORT void emu_set_registers(Site site, u32 count) {
  const auto fits = [&] {
    u32 taken = count - warp().registers;
    for (u32 index = 0; index < warp_count; ++index)
      taken += block->warps[index].alive ? block->warps[index].registers : 0;
    return taken <= warp_count * launch->registers;
  };
  while (launch->registers && count > warp().registers && !fits())
    yield_for(site, "setmaxnreg waits for ever, as the block's warps together ask for more registers than it has");
  thread->if_stuck = nullptr, warp().registers = count;
  note_progress();
}

EMU_EXPORT u32 emu_active_lanes(Site site) {
  Thread& own = *thread;
  own.site = site, warp().converging |= 1u << lane();
  wait();
  return own.result;
}

}  // namespace emu
