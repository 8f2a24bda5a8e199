// Asynchronous copies, and the mbarriers that count them.
//
// A copy that is waited for by its group arrives as late as it may. One that an mbarrier counts arrives at once, and
// the watch holds it against whoever touches it without having waited there.
#include "core.h"

namespace emu {
namespace {

// What an mbarrier's word holds, so that a store over it shows. Its state is kept elsewhere.
constexpr u64 MBARRIER_MARK = 0x7265697272616d62;
constexpr u32 MOST_COUNT = (1 << 20) - 1;

u32 access_at(Site site, u32 kind) { return site << SITE_SHIFT | kind; }

void land(size_t count, u32 kind) {
  for (const PendingCopy* copy = thread->copies.items; copy < thread->copies.items + count; ++copy) {
    const u32 bytes = copy->access & BYTES_MASK;
    memcpy(copy->target.host, copy->data, bytes);
    if (watching) watch_landing(copy->target, bytes, access_at(site_of(copy->access), kind));
  }
  if (count) thread->copies.remove(0, count), tick();
}

const u8* source_bytes(Site site, u64 address, u32 bytes) {
  const Place source = locate(address, bytes, access_at(site, READ));
  if (watching) watch(source, bytes, access_at(site, READ));
  return source.host;
}

void check_alignment(Site site, u64 combined, u32 bytes) {
  if (combined % bytes)
    fail(Failure::crashed, site, "misaligned address: an asynchronous copy needs multiples of %u", bytes);
}

Mbarrier& mbarrier_at(Site site, u64 address, bool creates = false) {
  if (emu_space_of(address) != SHARED || address % 8) {
    fail(Failure::crashed, site, "illegal memory access: an mbarrier must be an aligned word of shared memory");
  }
  u8* word = locate(address, 8, access_at(site, SETTLE)).host;
  if (creates) memcpy(word, &MBARRIER_MARK, 8);
  List<Mbarrier>& all = owner_of_shared(address, site).mbarriers;
  for (Mbarrier& each : all) {
    if (each.word != word) continue;
    if (memcmp(word, &MBARRIER_MARK, 8)) fail(Failure::wrong, site, "uses an mbarrier that a store has overwritten");
    if (each.is_invalid && !creates) emu_forgive(site, "uses an mbarrier that has been invalidated");
    return each;
  }
  if (!creates) fail(Failure::wrong, site, "uses an mbarrier that is not initialised yet");
  return all.add({word});
}

void check_count(Site site, s64 count, const char* what) {
  if (count > MOST_COUNT)
    fail(Failure::crashed, site, "an mbarrier counts at most %u %s, not %lld", MOST_COUNT, what, count);
}

void complete_if_due(Mbarrier& barrier) {
  note_progress();
  if (!barrier.pending && !barrier.bytes)
    ++barrier.phase, barrier.pending = barrier.expected, barrier.completed = tick();
}

}  // namespace

void land_all_copies() { land(thread->copies.count, WRITE); }

void copy_bytes(Site site, u64 target, u64 source, u32 bytes) {
  const u32 access = access_at(site, emu_space_of(target) == SHARED ? BEHIND_MBARRIER : WRITE);
  const u8* from = source ? source_bytes(site, source, bytes) : nullptr;
  const Place to = locate(target, bytes, access);
  if (watching) watch(to, bytes, access);
  from ? memmove(to.host, from, bytes) : memset(to.host, 0, bytes);
}

EMU_EXPORT void emu_copy_async(Site site, u32 target, u64 source, u32 bytes, u32 taken) {
  check_alignment(site, target | (taken ? source : 0), bytes);
  const u32 access = access_at(site, IN_FLIGHT | SHARED | bytes);
  PendingCopy copy{locate(target, bytes, access), access, thread->copy_group};
  if (taken > bytes) fail(Failure::wrong, site, "an asynchronous copy of %u bytes is told to read %u", bytes, taken);
  if (taken) memcpy(copy.data, source_bytes(site, source, taken), taken);
  if (watching) watch(copy.target, bytes, access);
  thread->copies.add(copy);
}

EMU_EXPORT void emu_commit_copies() { ++thread->copy_group; }

EMU_EXPORT void emu_wait_for_copies(u32 pending_groups) {
  size_t due = 0;
  while (due < thread->copies.count && thread->copy_group - thread->copies.items[due].group > pending_groups) ++due;
  land(due, WRITE);
}

EMU_EXPORT void emu_read_until_waited(Site site, u32 address) {
  if (watching) block->reads[thread->rank / WARP].add({address, warp().read_group, site});
}

EMU_EXPORT void emu_commit_reads() { ++warp().read_group; }

EMU_EXPORT void emu_wait_for_reads(u32 pending_groups) {
  List<PendingRead>& reads = block->reads[thread->rank / WARP];
  size_t due = 0;
  for (; due < reads.count && warp().read_group - reads.items[due].group > pending_groups; ++due)
    source_bytes(reads.items[due].site, SHARED_WINDOW + reads.items[due].address, 16);
  if (due) reads.remove(0, due);
}

EMU_EXPORT void emu_copy_bulk(Site site, u64 target, u64 source, u32 bytes) {
  check_alignment(site, target | source | bytes, 16);
  if (!source) fail(Failure::crashed, site, "illegal memory access: copies from a null pointer");
  copy_bytes(site, target, source, bytes);
}

EMU_EXPORT void emu_mbarrier_init(Site site, u64 address, u32 count) {
  Mbarrier& barrier = mbarrier_at(site, address, true);
  check_count(site, count, "arrivals");
  barrier = {barrier.word, 0, count, count};
}

EMU_EXPORT void emu_mbarrier_invalidate(Site site, u64 address) { mbarrier_at(site, address).is_invalid = true; }

EMU_EXPORT void emu_mbarrier_expect(Site site, u64 address, s32 bytes) {
  Mbarrier& barrier = mbarrier_at(site, address);
  check_count(site, larger(bytes, barrier.bytes += bytes), "bytes");
  complete_if_due(barrier);
}

// The state is the arrivals that were pending, above the phase.
EMU_EXPORT u64 emu_mbarrier_arrive(Site site, u64 address, u32 count, u32 drops) {
  Mbarrier& barrier = mbarrier_at(site, address);
  if (count > barrier.pending) fail(Failure::wrong, site, "more threads arrive at an mbarrier than it expects");
  const u64 state = u64(barrier.pending) << 32 | barrier.phase;
  if (has_knowledge) share_with_cluster();
  barrier.pending -= count, barrier.expected -= drops ? count : 0;
  complete_if_due(barrier);
  return state;
}

EMU_EXPORT void emu_mbarrier_track_copies(Site site, u64 address, u32 arrives) {
  land(thread->copies.count, BEHIND_MBARRIER);
  emu_mbarrier_arrive(site, address, arrives, 0);
}

EMU_EXPORT u32 emu_mbarrier_test(Site site, u64 address, u32 parity) {
  if (mbarrier_at(site, address).phase % 2 == parity % 2) {
    yield_for(site, "waits for ever on an mbarrier, whose arrivals or bytes do not add up");
  }
  const Mbarrier& barrier = mbarrier_at(site, address);
  if (barrier.phase % 2 == parity % 2) return false;
  thread->if_stuck = nullptr, warp().heard = larger(warp().heard, barrier.completed);
  return true;
}

}  // namespace emu
