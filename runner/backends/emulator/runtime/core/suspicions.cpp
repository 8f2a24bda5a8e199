// What a pass has done that may be harmless. Python finds out, by repeating it with those reads corrupted.
#include <stdarg.h>

#include "core.h"

namespace emu {

bool corrupting;

namespace {

constexpr u32 MOST_OF_A_KIND = 3, READ_SLOTS = 1 << 17;

struct Suspicions {
  u64 sites[MOST_OF_A_KIND];
  u32 count;
  char lines[MOST_OF_A_KIND * 2 * TEXT_BYTES];
} by_kind[SUSPICIONS];

// A hash set that is never more than half full. Further reads are left out.
u64 reads[READ_SLOTS];
u32 read_count;

u64& slot_of(u64 read) {
  u32 at = (read >> 40) % READ_SLOTS;
  while (reads[at] && reads[at] != read) at = (at + 1) % READ_SLOTS;
  return reads[at];
}

}  // namespace

void suspect_read(u64 read) {
  if (!corrupting && read_count < READ_SLOTS / 2 && !slot_of(read)) slot_of(read) = read, ++read_count;
}

bool is_suspected(u64 read) { return slot_of(read); }

bool is_new_suspicion(Suspicion kind, Site first, Site second) {
  Suspicions& known = by_kind[kind];
  const u64 sites = u64(larger(first, second)) << 32 | (first ^ second);
  bool is_new = !corrupting && known.count < MOST_OF_A_KIND;
  for (u32 at = 0; is_new && at < known.count; ++at) is_new = known.sites[at] != sites;
  if (is_new) known.sites[known.count++] = sites;
  return is_new;
}

void add_suspicion(Suspicion kind, const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(strchr(by_kind[kind].lines, 0), 2 * TEXT_BYTES - 1, format, values);
  va_end(values);
  strcat(by_kind[kind].lines, "\n");
}

// A line for each since the last call.
EMU_EXPORT const char* emu_take_suspicions(Suspicion kind) {
  static Suspicions taken;
  taken = by_kind[kind], by_kind[kind].count = by_kind[kind].lines[0] = 0;
  return taken.lines;
}

// Otherwise the suspected reads are forgotten.
EMU_EXPORT void emu_corrupt_suspected_reads(bool wanted) {
  if (!(corrupting = wanted) && read_count) memset(reads, 0, sizeof reads), read_count = 0;
}

}  // namespace emu
