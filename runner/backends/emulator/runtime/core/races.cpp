// Finds races and reads of unwritten memory.
//
// Each piece of watched memory has a cell, which holds its last write, two of its atomic updates and two of its reads,
// each with the thread that made it and the time. The time is a counter that moves on whenever threads synchronise.
// A new access races with a recorded one if one of the two writes, and the new thread cannot know of the old access.
//
// A thread knows of its own accesses, and of those that its warp, block or cluster made before the last barrier that it
// passed. So if thread 1 writes x at time 5, and thread 2 reads x after a barrier at time 6, the two are ordered. It
// also learns through flags (knowledge.cpp), and knows of earlier launches unless they are on other streams.
//
// Atomics, and loads that poll, are how threads signal, and do not race with each other. Other volatile accesses are
// data, like plain ones. A thread may be taken to know more than it does, but never less: a race can be missed, but
// none is made up.
#include "core.h"

namespace emu {

bool races_are_allowed;
Time now, launched;

struct Record {
  u32 who;
  Time when;
  u32 access;
};

struct Cell {
  Record write, updates[2], reads[2];
  Flag flag;
};

namespace {

// An access that races with nothing: a poll has seen it, or another thread wrote the same value.
constexpr u32 SETTLED = 0x20000;
constexpr u32 PAGE_CELLS = 64;

u32 kind_of(u32 access) { return access & KIND_MASK; }
bool is_plain(u32 access) {
  return kind_of(access) == READ || kind_of(access) == WRITE || kind_of(access) >= IN_FLIGHT;
}
bool is_update(u32 access) { return kind_of(access) == ACCUMULATE || kind_of(access) == SETTLE; }
bool is_data(u32 access) { return !is_update(access) && !(access & (ATOMIC | POLLS)); }
size_t page_count(const Region& region, u32 shift) { return (region.bytes >> shift) / PAGE_CELLS + 1; }

// By an instruction, and not by a copy.
bool is_load(u32 access) { return kind_of(access) <= VOLATILE_READ && access & BYTES_MASK; }
Record record_now(u32 access) { return {own_number(), now, access}; }

// The same in a pass that repeats this one.
u64 name_of(const Record& read, u64 offset) {
  const u64 parts[] = {read.who, read.when - launched, read.access, offset / (read.access & BYTES_MASK)};
  u64 name = 0;
  for (u64 part : parts) name = (name ^ name >> 29 ^ part) * 0x9e3779b97f4a7c15 + 1;
  return name;
}

Cell* new_page() { return static_cast<Cell*>(calloc(PAGE_CELLS, sizeof(Cell))); }

void drop_pages(Region& region) {
  for (size_t page = 0; region.pages && page < page_count(region, region.shift); ++page) free(region.pages[page]);
  free(region.pages), region.pages = nullptr;
}

// With cells no wider than the access.
void fit_cells(Region& region, u32 shift) {
  const size_t count = page_count(region, shift), finer = region.shift - shift;
  Cell** pages = static_cast<Cell**>(calloc(count, sizeof(Cell*)));
  for (size_t page = 0; region.pages && page < count; ++page) {
    const Cell* old = region.pages[page >> finer];
    if (old) pages[page] = new_page();
    for (u32 at = 0; old && at < PAGE_CELLS; ++at)
      pages[page][at] = old[((page * PAGE_CELLS + at) >> finer) % PAGE_CELLS];
  }
  drop_pages(region);
  region.pages = pages, region.shift = shift;
}

// One access, as it meets each of its cells.
struct Visit {
  Region& region;
  Record own;
  // Earlier records are of another launch, or of another block's shared memory.
  Time floor;
  u64 offset;

  bool is_in_cluster(const Record& other) const {
    return other.who / MAX_THREADS - u32(block->cluster->first_rank) < cluster_size;
  }

  u32 launches_since(const Record& other) const {
    return has_unordered_launches && region.owner != Owner::block ? unordered_launch_at(other.when) : 0;
  }

  bool is_ordered(const Record& other) const {
    if (other.when < floor) {
      if (!launches_since(other)) return true;
    } else {
      if (kind_of(other.access) != BEHIND_MBARRIER || kind_of(own.access) == BEHIND_MBARRIER) {
        const u32 apart = other.who ^ own.who;
        if (!apart || (apart < MAX_THREADS && other.when < block->met)) return true;
        if (apart < WARP && other.when < warp().met) return true;
      }
      if (other.when < warp().heard && is_in_cluster(other)) return true;
    }
    const bool is_plain_load = kind_of(own.access) == READ;
    return other.access & SETTLED || (has_knowledge && has_heard_of(other.who, other.when, is_plain_load));
  }

  void put_in_words(char (&text)[TEXT_BYTES], const Record& other) const {
    const char* where = describe(region, region.address + offset);
    if (const u32 ago = other.when < floor ? launches_since(other) : 0) {
      snprintf(text, sizeof text,
               "race: a kernel on another stream %s %s at " SITE ", and with no event between, this one %s it",
               verb_of(other.access), where, site_of(other.access) | ago << LAUNCHES_AGO_SHIFT, verb_of(own.access));
    } else if (kind_of(other.access) >= IN_FLIGHT) {
      snprintf(text, sizeof text, "%s %s before waiting for the asynchronous copy to it from " SITE,
               verb_of(own.access), where, site_of(other.access));
    } else {
      snprintf(text, sizeof text,
               "race: thread %u of block %u %s %s at " SITE ", and with no %s between, another %s it",
               other.who % MAX_THREADS, other.who / MAX_THREADS, verb_of(other.access), where, site_of(other.access),
               is_in_cluster(other) ? "barrier or fenced flag" : "device-wide fence and flag", verb_of(own.access));
    }
  }

  // Correct kernels race to read values that they then drop, and compilers add such reads. So one is only suspected.
  void race(const Record& other) const {
    if (races_are_allowed) return;
    char text[TEXT_BYTES];
    const Record* read = is_load(own.access) ? &own : is_load(other.access) ? &other : nullptr;
    if (!read) put_in_words(text, other), fail(Failure::wrong, site_of(own.access), "%s", text);
    suspect_read(name_of(*read, offset));
    const Suspicion kind = read->access & DROPPED ? DROPPED_RACES : RACES;
    if (!is_new_suspicion(kind, site_of(own.access), site_of(other.access))) return;
    put_in_words(text, other);
    add_suspicion(kind, "%s (block %llu, thread %u) at " SITE, text, block->rank, thread->rank, site_of(own.access));
  }

  void check(const Record& other) const {
    if (!is_ordered(other)) race(other);
  }

  bool is_written(const Cell& cell) const {
    return larger(cell.write.when, cell.updates[0].when) >= region.unwritten_since ||
           (region.is_lent() && !holds_poison());
  }
  // Zeros are as likely to have been written.
  bool holds_poison() const {
    const u64 start = offset / 8 * 8, left = region.bytes - start;
    return region.poison && !memcmp(region.host + start, &region.poison, left < 8 ? left : 8);
  }
  bool is_in_flight(const Cell& cell) const {
    return kind_of(cell.write.access) == IN_FLIGHT && cell.write.when >= floor;
  }

  void note_if_unwritten(const Cell& cell) const {
    if (is_written(cell) || (has_gap && region.owner != Owner::block)) return;
    if (!is_new_suspicion(UNWRITTEN_READS, site_of(own.access), 0)) return;
    add_suspicion(UNWRITTEN_READS, "%s %s, which nothing has written, at " SITE, verb_of(own.access),
                  describe(region, region.address + offset), site_of(own.access));
  }

  // Of the earlier ones that this one is not ordered after, the one furthest from it is kept too.
  void keep_among(Record (&records)[2]) const {
    auto& [last, other] = records;
    if (!is_ordered(last) && (is_ordered(other) || (last.who ^ own.who) >= (other.who ^ own.who))) other = last;
    last = own;
  }

  // What it has read is behind it, though nothing else need be.
  void poll(Cell& cell) const {
    learn(cell.flag, own.access, floor);
    if (cell.write.who != own.who) cell.write.access |= SETTLED;
  }

  void read(Cell& cell) const {
    note_if_unwritten(cell);
    if (is_in_flight(cell)) return race(cell.write);
    if (own.access & POLLS) {
      if (kind_of(cell.write.access) == BEHIND_MBARRIER) check(cell.write);
      for (Record& update : cell.updates) update.access |= SETTLED;
      return poll(cell);
    }
    check(cell.write);
    for (const Record& update : cell.updates) {
      if (kind_of(update.access) == ACCUMULATE) check(update);
    }
    keep_among(cell.reads);
  }

  void update(Cell& cell) const {
    if (is_in_flight(cell)) race(cell.write);
    if (own.access & POLLS ? is_plain(cell.write.access) : is_data(cell.write.access)) check(cell.write);
    note_if_unwritten(cell);
    for (const Record& other : cell.reads) {
      const bool is_flag = own.access & POLLS && kind_of(other.access) == STRONG_WRITE;
      if (is_data(other.access) && !is_flag && (!is_load(other.access) || kind_of(own.access) == ACCUMULATE))
        check(other);
    }
    for (const Record& other : cell.updates) {
      const bool is_too_narrow = (own.access | other.access) & BLOCK_SCOPE && (other.who ^ own.who) >= MAX_THREADS;
      if (is_too_narrow) check(other);
    }
    keep_among(cell.updates);
    if (own.access & POLLS) poll(cell), cell.updates[1] = {};
    publish(cell.flag, own.access, true);
  }

  void write(Cell& cell, bool changes_nothing) const {
    const bool is_copy = kind_of(own.access) >= IN_FLIGHT;
    if (is_in_flight(cell) && !is_copy) race(cell.write);
    if (changes_nothing && !is_copy && is_written(cell)) {
      if (!is_ordered(cell.write)) cell.write.access |= SETTLED;
      publish(cell.flag, own.access, true);
      return keep_among(cell.reads);
    }
    Record made = own;
    // A lock that is taken with an atomic is often freed with a plain store.
    const Record& taken = cell.updates[0];
    if (kind_of(taken.access) == SETTLE && taken.access & POLLS && taken.when >= floor && !is_copy)
      made.access = (own.access & ~KIND_MASK) | STRONG_WRITE | ATOMIC;
    if (!is_in_flight(cell) && (is_data(made.access) || is_data(cell.write.access))) check(cell.write);
    for (const Record& other : cell.updates) {
      if (other.access & POLLS ? is_plain(made.access) : is_data(made.access)) check(other);
    }
    for (const Record& other : cell.reads) {
      if (is_data(made.access) || is_data(other.access)) check(other);
    }
    cell.write = made, cell.updates[0] = cell.updates[1] = {};
    publish(cell.flag, own.access, false);
  }
};

template <class Each>
void visit_cells(Place place, u64 bytes, u32 access, Each each) {
  if (!place.region || !place.region->is_watched || !bytes) return;
  Region& region = *place.region;
  const u64 offset = place.host - region.host;
  const u32 shift = __builtin_ctzll(offset | bytes | 16);
  if (!region.pages || region.shift > shift) fit_cells(region, shift);
  const Time floor = region.owner == Owner::block ? region.unwritten_since : launched;
  Visit visit{region, record_now(access), floor, offset};
  for (; visit.offset < offset + bytes; visit.offset += 1 << region.shift) {
    const u64 cell = visit.offset >> region.shift;
    Cell*& page = region.pages[cell / PAGE_CELLS];
    if (!page) page = new_page();
    each(visit, page[cell % PAGE_CELLS], visit.offset - offset);
  }
  charge_for(region, offset, bytes, shift);
}

}  // namespace

void watch(Place place, u64 bytes, u32 access, const u8* value) {
  const u32 kind = kind_of(access);
  if (is_stale && kind == READ) note_read_of_stale(place.region, access);
  visit_cells(place, bytes, access, [&](const Visit& visit, Cell& cell, u64 at) {
    if (kind <= VOLATILE_READ) return visit.read(cell);
    if (kind == ACCUMULATE || kind == SETTLE) return visit.update(cell);
    visit.write(cell, value && !memcmp(place.host + at, value + at, 1 << visit.region.shift));
  });
  // What follows a copy is not behind it.
  if (kind >= IN_FLIGHT) tick();
}

bool is_corrupted(Place place, u32 access) {
  return is_load(access) && is_suspected(name_of(record_now(access), place.host - place.region->host));
}

void watch_landing(Place place, u64 bytes, u32 access) {
  visit_cells(place, bytes, access, [](const Visit& visit, Cell& cell, u64) { cell.write = visit.own; });
}

void drop_cells(Region& region) { drop_pages(region), free(region.charged), region.charged = nullptr; }

u32 access_between(u64 address, u64 bytes, Time start, Time end, bool only_writes) {
  const Region* region = region_at(address, bytes);
  if (!region || !region->pages) return 0;
  const u64 first = address - region->address;
  for (u64 at = first >> region->shift; at <= (first + bytes - 1) >> region->shift; ++at) {
    const Cell* page = region->pages[at / PAGE_CELLS];
    if (!page) {
      at |= PAGE_CELLS - 1;
      continue;
    }
    const Cell& cell = page[at % PAGE_CELLS];
    const Record records[] = {cell.write, cell.updates[0], cell.reads[0]};
    for (const Record& record : records) {
      const bool counts = !only_writes || kind_of(record.access) >= WRITE;
      if (counts && start <= record.when && record.when < end) return record.access;
    }
  }
  return 0;
}

}  // namespace emu
