// Chooses the blocks of a launch that are watched.
//
// A pass has an allowance of checks. A launch is watched from its first block on, and if the rest would overdraw the
// allowance, the watch pauses until the last few blocks. The choice depends on counts alone, so a pass can be repeated.
//
// Beside a GPU, the blocks in between are not even run. That is the start of a real run, as a GPU may run blocks in any
// order. But it leaves memory stale for the launches that follow. Each of those is given up where a stale value could
// first decide a branch or an address, so that no kernel is blamed for values that it would never have met.
#include "core.h"

namespace emu {

bool watching, has_gap, may_skip, is_stale, host_sees_memory;

namespace {

// Each end of a large launch gets this part of what is left, and a launch has some checks however many came before it.
constexpr s64 PARTS = 8, LEAST_FOR_A_LAUNCH = 1 << 18, UNLIMITED = s64(1) << 60;
// For a launch that is counted beside a GPU: a few seconds.
constexpr s64 MOST_WHILE_COUNTING = 1 << 28;

constexpr u32 STRETCH = 256, CHECKS_FOR_A_CELL = 4;

enum class Stage { off, start, pause, end, over } stage;
s64 left_for_pass, spent_in_pass, allowance, spent, limit;
u64 clusters, clusters_at_end;
u32 pass;
bool starts_stale, has_read_stale;

void stop_watching(Stage next) {
  stage = next, watching = false, has_gap = true;
  is_stale |= may_skip;
}

}  // namespace

void begin_covering(u64 count) {
  clusters = count, clusters_at_end = 1, spent = 0, starts_stale = is_stale, has_read_stale = false;
  limit = allowance = larger(left_for_pass, LEAST_FOR_A_LAUNCH);
  stage = left_for_pass ? Stage::start : Stage::off;
  watching = stage == Stage::start;
  if (counting) begin_counting(count), stage = Stage::off, watching = false, limit = MOST_WHILE_COUNTING;
  if (is_stale && (host_sees_memory || !left_for_pass)) stop_watching(Stage::over);
}

u64 choose_cluster(u64 next) {
  if (counting && stage == Stage::off) return choose_counted(next);
  // Blocks run in swapped pairs when threads are reversed.
  if (stage == Stage::start && next && next % 2 == 0 && allowance < UNLIMITED && spent > allowance / PARTS &&
      spent / next * clusters > u64(allowance) && 2 * next < clusters) {
    clusters_at_end = next, stop_watching(Stage::pause);
  }
  if (stage == Stage::pause) {
    const u64 resumed = larger(next, clusters - clusters_at_end);
    if (next < resumed && !may_skip) return next;
    stage = Stage::end, watching = true, limit = spent + 2 * allowance / PARTS;
    close_windows(WINDOWS, true);
    return resumed;
  }
  return stage == Stage::over && may_skip ? clusters : next;
}

void end_covering() {
  spent_in_pass += spent;
  if (left_for_pass) left_for_pass = larger(left_for_pass - spent, s64(1));
}

void charge(u32 checks) {
  if ((spent += checks) <= limit) return;
  stop_watching(stage == Stage::start ? Stage::pause : Stage::over);
  if (may_skip) abandon_clusters();
}

// Cells cost memory, and count in each pass as if they were new, since every pass must choose the same blocks.
void charge_for(Region& region, u64 offset, u64 bytes, u32 shift) {
  if (!region.charged) region.charged = static_cast<u32*>(calloc(region.bytes / STRETCH + 1, sizeof(u32)));
  u32 checks = bytes >> shift;
  for (u64 at = offset / STRETCH; at <= (offset + bytes - 1) / STRETCH; ++at) {
    if (region.charged[at] != pass) region.charged[at] = pass, checks += (STRETCH >> shift) * CHECKS_FOR_A_CELL;
  }
  charge(checks);
}

// Blocks that were left out of this launch change nothing that a block without a race could read in it.
void note_read_of_stale(const Region* region, u32 access) {
  if (!starts_stale || (region && !region->is_watched)) return;
  has_read_stale |= region && region->owner != Owner::block;
  if (has_read_stale && access & (DECIDES | POLLS)) stop_watching(Stage::over), abandon_clusters();
}

EMU_EXPORT bool emu_is_stale(u64 address) {
  const Region* region = region_at(address, 1);
  const bool answer = is_stale && region && region->is_watched;
  host_sees_memory |= answer;
  return answer;
}

// For memory that the host can read at any time, or for a value that it is reading now.
EMU_EXPORT void emu_show_to_host(bool at_any_time) { host_sees_memory |= at_any_time || is_stale; }

// With no record left, since those would be from a later time.
EMU_EXPORT void emu_restart_watch() { now = left_for_pass = 0, is_stale = may_skip = host_sees_memory = false; }

EMU_EXPORT void emu_begin_pass(s64 checks, bool skips, bool allows_races) {
  left_for_pass = checks, spent_in_pass = 0, may_skip = skips, races_are_allowed = allows_races;
  ++pass, has_gap = is_stale = false;
  forget_queued_work();
}

EMU_EXPORT bool emu_was_given_up() { return stage == Stage::over; }

// -1 if anything went unwatched.
EMU_EXPORT s64 emu_checks_spent() { return has_gap || !left_for_pass ? -1 : spent_in_pass; }

}  // namespace emu
