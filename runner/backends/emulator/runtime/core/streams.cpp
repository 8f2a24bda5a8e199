// Which of the launches and copies of one call of host code are ordered, by streams and events.
//
// All work is done as it is queued. But each stream has a vector clock, which says how much of every other stream's
// work it has waited for, and so a launch knows which earlier ones a GPU could run beside it. The accesses of those
// race with its own. The runner joins all streams around a call, so each call starts afresh.
#include "core.h"

namespace emu {

bool has_unordered_launches;

namespace {

// Further streams share a slot, and earlier work is forgotten. Either can only hide a race.
constexpr u32 SLOTS = 32, MOST_WORK = 256, DEFAULT_SLOT = 0;
// cudaStreamLegacy and cudaStreamPerThread.
constexpr u64 LAST_DEFAULT_HANDLE = 2;

struct Clock {
  u32 counts[SLOTS];

  void catch_up(const Clock& other) {
    for (u32 slot = 0; slot < SLOTS; ++slot) counts[slot] = larger(counts[slot], other.counts[slot]);
  }
};

struct Event {
  u64 handle;
  Clock clock;
};

// A launch has its times and its number. A copy has its bytes.
struct Work {
  u32 slot, count;
  Time start, end;
  u32 number;
  u64 address, bytes;
  bool is_written;
};

Clock host_clock, clocks[SLOTS];
List<u64> non_blocking;
List<Event> events;
List<Work> queued, unordered;
u32 current, launches, blocking_slots;

u32 slot_for(u64 stream) { return stream <= LAST_DEFAULT_HANDLE ? DEFAULT_SLOT : 1 + stream % (SLOTS - 1); }

// The default stream and the blocking ones wait for each other.
Clock& clock_of(u64 stream) {
  Clock& own = clocks[current = slot_for(stream)];
  bool is_blocking = true;
  for (u64 other : non_blocking) is_blocking &= other != stream;
  own.catch_up(host_clock);
  if (is_blocking) blocking_slots |= 1u << current, own.catch_up(clocks[DEFAULT_SLOT]);
  if (current == DEFAULT_SLOT) for_each(blocking_slots, [&](u32 slot) { own.catch_up(clocks[slot]); });
  return own;
}

Event* event_of(u64 handle) {
  for (Event& event : events) {
    if (event.handle == handle) return &event;
  }
  return nullptr;
}

void note(Work work) {
  work.slot = current, work.count = clocks[current].counts[current];
  if (queued.count == MOST_WORK) queued.remove(0);
  queued.add(work);
}

Site site_ago(u32 access, const Work& work) { return site_of(access) | (launches - work.number) << LAUNCHES_AGO_SHIFT; }

#define REMEDY "on another stream, and no event or synchronisation orders the two"

}  // namespace

void forget_queued_work() { queued.count = unordered.count = events.count = 0; }

void begin_queued_launch() {
  ++launches, has_unordered_launches = false;
  for (const Work& work : unordered) has_unordered_launches |= !work.bytes;
}

void end_queued_launch() {
  for (const Work& copy : unordered) {
    if (const u32 access =
            copy.bytes ? access_between(copy.address, copy.bytes, launched, now + 1, !copy.is_written) : 0) {
      fail(Failure::wrong, NO_SITE, "race: a copy or a fill %s %s, which a kernel %s at " SITE " " REMEDY,
           copy.is_written ? "writes" : "reads", region_at(copy.address, 1)->name, verb_of(access), site_of(access));
    }
  }
  note({0, 0, launched, tick(), launches});
  unordered.count = 0;
}

u32 unordered_launch_at(Time when) {
  for (const Work& work : unordered) {
    if (work.start <= when && when < work.end) return launches - work.number;
  }
  return 0;
}

EMU_EXPORT void emu_create_stream(u64 stream, bool is_blocking) {
  if (is_blocking) return;
  if (non_blocking.count == MOST_WORK) non_blocking.remove(0);
  non_blocking.add(stream);
}

EMU_EXPORT void emu_queue_on(u64 stream) {
  Clock& own = clock_of(stream);
  ++own.counts[current], unordered.count = 0;
  for (const Work& work : queued) {
    if (!races_are_allowed && work.count > own.counts[work.slot]) unordered.add(work);
  }
}

EMU_EXPORT const char* emu_queue_copy(u64 address, u64 bytes, bool is_written) {
  static char text[TEXT_BYTES];
  const Region* region = region_at(address, bytes);
  if (!region || !region->is_watched) return nullptr;
  const char* verb = is_written ? "writes" : "reads";
  for (const Work& work : unordered) {
    if (const u32 access = work.bytes ? 0 : access_between(address, bytes, work.start, work.end, !is_written)) {
      snprintf(text, sizeof text, "race: a copy or a fill %s %s, which a kernel %s at " SITE " " REMEDY, verb,
               region->name, verb_of(access), site_ago(access, work));
      return text;
    }
    if (work.address < address + bytes && address < work.address + work.bytes && (is_written || work.is_written)) {
      snprintf(text, sizeof text, "race: a copy or a fill %s %s, which another %s " REMEDY, verb, region->name,
               work.is_written ? "writes" : "reads");
      return text;
    }
  }
  note({0, 0, 0, 0, 0, address, bytes, is_written});
  return nullptr;
}

EMU_EXPORT void emu_record_event(u64 event, u64 stream) {
  (event_of(event) ?: &events.add({event}))->clock = clock_of(stream);
}

EMU_EXPORT void emu_wait_for_event(u64 stream, u64 event) {
  if (const Event* recorded = event_of(event)) clock_of(stream).catch_up(recorded->clock);
}

EMU_EXPORT void emu_synchronize(u64 handle) {
  const Event* event = event_of(handle);
  host_clock.catch_up(event ? event->clock : clock_of(handle));
}

EMU_EXPORT void emu_synchronize_all() {
  for (const Clock& clock : clocks) host_clock.catch_up(clock);
}

}  // namespace emu
