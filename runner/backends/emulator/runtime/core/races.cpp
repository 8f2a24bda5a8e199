// Finds races and reads of unwritten memory.
//
// Each piece of watched memory has a cell, which holds its last write, its last atomic update and two of its reads,
// each with the thread that made it and the time. The time is a counter that moves on whenever threads synchronise.
// A new access races with a recorded one if one of the two writes, and the new thread cannot know of the old access.
//
// A thread knows of its own accesses, and of all those before the last barrier that it passed. It also learns through
// flags: a write after a fence leaves the fence's time in the cell, and a thread that polls the cell takes that time
// over. So if thread 1 writes x at time 5, and thread 2 reads x after a barrier at time 6, the two are ordered.
//
// One time stands for a whole warp, cluster or grid, where an exact method would keep one for each thread. A thread may
// thus be taken to know more than it does, but never less: a race can be missed, but none is made up.
#include <sys/mman.h>

#include "core.h"

namespace emu {

bool watching;
Time now, launched;

struct Record {
  u32 who;
  Time when;
  u32 access;
};

struct Cell {
  Record write, update, reads[2];
  // What a thread that polls it learns of the grid.
  Time published;
};

namespace {

// A write that races with nothing: a poll has seen it, or another thread wrote the same value.
constexpr u32 SETTLED = 0x8000;

s64 checks_left, most_cells, cells_in_use;

u32 kind_of(u32 access) { return access & KIND_MASK; }
bool is_plain(u32 access) {
  return kind_of(access) == READ || kind_of(access) == WRITE || kind_of(access) >= IN_FLIGHT;
}
size_t cell_count(const Region& region, u32 shift) { return (region.bytes >> shift) + 1; }

// By an instruction, and not by a copy.
bool is_load(u32 access) { return kind_of(access) <= VOLATILE_READ && access & BYTES_MASK; }
Record record_now(u32 access) { return {u32(block->rank) * MAX_THREADS + thread->rank, now, access}; }

// The same in a pass that repeats this one.
u64 name_of(const Record& read, u64 offset) {
  const u64 parts[] = {read.who, read.when - launched, read.access, offset / (read.access & BYTES_MASK)};
  u64 name = 0;
  for (u64 part : parts) name = (name ^ name >> 29 ^ part) * 0x9e3779b97f4a7c15 + 1;
  return name;
}

// With cells no wider than the access. False if there is no room for them.
bool fit_cells(Region& region, u32 shift) {
  const size_t count = cell_count(region, shift);
  if (cells_in_use + s64(count) > most_cells) return false;
  void* pages = mmap(nullptr, count * sizeof(Cell), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return false;
  madvise(pages, count * sizeof(Cell), MADV_HUGEPAGE);
  Cell* cells = static_cast<Cell*>(pages);
  for (size_t at = 0; region.cells && at < count; ++at) cells[at] = region.cells[at >> (region.shift - shift)];
  drop_cells(region);
  region.cells = cells, region.shift = shift, cells_in_use += count;
  return true;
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

  bool is_ordered(const Record& other) const {
    if (other.when < floor || other.when < block->cluster->heard || other.access & SETTLED) return true;
    if (kind_of(other.access) != BEHIND_MBARRIER || kind_of(own.access) == BEHIND_MBARRIER) {
      const u32 apart = other.who ^ own.who;
      if (!apart || (apart < MAX_THREADS && other.when < block->met)) return true;
      if (apart < WARP && other.when < warp().met) return true;
    }
    return other.when < warp().heard && is_in_cluster(other);
  }

  void put_in_words(char (&text)[TEXT_BYTES], const Record& other) const {
    const char* where = describe(region, region.address + offset);
    if (kind_of(other.access) >= IN_FLIGHT) {
      snprintf(text, sizeof text, "%s %s before waiting for the asynchronous copy to it from " SITE,
               verb_of(own.access), where, site_of(other.access));
    } else {
      snprintf(text, sizeof text,
               "race: thread %u of block %u %s %s at " SITE ", and with no %s between, another %s it",
               other.who % MAX_THREADS, other.who / MAX_THREADS, verb_of(other.access), where, site_of(other.access),
               is_in_cluster(other) ? "barrier or atomic" : "atomic or fenced flag", verb_of(own.access));
    }
  }

  // Correct kernels race to read values that they then drop, and compilers add such reads. So one is only suspected.
  void race(const Record& other) const {
    char text[TEXT_BYTES];
    const Record* read = is_load(own.access) ? &own : is_load(other.access) ? &other : nullptr;
    if (!read) put_in_words(text, other), fail(Failure::wrong, site_of(own.access), "%s", text);
    suspect_read(name_of(*read, offset));
    if (!is_new_suspicion(RACES, site_of(own.access), site_of(other.access))) return;
    put_in_words(text, other);
    add_suspicion(RACES, "%s (block %llu, thread %u) at " SITE, text, block->rank, thread->rank, site_of(own.access));
  }

  bool is_written(const Cell& cell) const {
    return larger(cell.write.when, cell.update.when) >= region.unwritten_since;
  }
  bool is_in_flight(const Cell& cell) const {
    return kind_of(cell.write.access) == IN_FLIGHT && cell.write.when >= floor;
  }

  void note_if_unwritten(const Cell& cell) const {
    if (is_written(cell) || !is_new_suspicion(UNWRITTEN_READS, site_of(own.access), 0)) return;
    add_suspicion(UNWRITTEN_READS, "%s %s, which nothing has written, at " SITE, verb_of(own.access),
                  describe(region, region.address + offset), site_of(own.access));
  }

  // Of the readers that this one is not ordered after, the one furthest from it is kept too.
  void keep_as_reader(Cell& cell) const {
    auto& [last, other] = cell.reads;
    if (!is_ordered(last) && (is_ordered(other) || (last.who ^ own.who) >= (other.who ^ own.who))) other = last;
    last = own;
  }

  void learn(const Cell& cell) const {
    const Record& last = cell.update.when >= cell.write.when ? cell.update : cell.write;
    // An update of its own stands for the earlier ones of others too.
    if (last.when < floor || (last.who == own.who && &last == &cell.write)) return;
    block->cluster->heard = larger(block->cluster->heard, cell.published);
    if (is_in_cluster(last) && last.when >= warp().heard) warp().heard = last.when + 1, tick();
  }

  void read(Cell& cell) const {
    note_if_unwritten(cell);
    if (is_in_flight(cell)) return race(cell.write);
    if (own.access & POLLS) {
      if (kind_of(cell.write.access) == BEHIND_MBARRIER && !is_ordered(cell.write)) race(cell.write);
      learn(cell);
      if (cell.write.who != own.who) cell.write.access |= SETTLED;
      cell.update.access |= SETTLED;
      return;
    }
    if ((is_plain(own.access) || is_plain(cell.write.access)) && !is_ordered(cell.write)) race(cell.write);
    if (is_plain(own.access) && kind_of(cell.update.access) == ACCUMULATE && !is_ordered(cell.update))
      race(cell.update);
    keep_as_reader(cell);
  }

  void update(Cell& cell) const {
    if (is_in_flight(cell) || (is_plain(cell.write.access) && !is_ordered(cell.write))) race(cell.write);
    note_if_unwritten(cell);
    for (const Record& other : cell.reads) {
      const bool matters = kind_of(other.access) == WRITE || kind_of(own.access) == ACCUMULATE;
      if (is_plain(other.access) && matters && !is_ordered(other)) race(other);
    }
    const bool is_too_narrow =
        (own.access | cell.update.access) & BLOCK_SCOPE && (cell.update.who ^ own.who) >= MAX_THREADS;
    if (is_too_narrow && !is_ordered(cell.update)) race(cell.update);
    if (own.access & POLLS) learn(cell);
    cell.update = own, cell.published = larger(cell.published, block->cluster->fenced);
  }

  void write(Cell& cell, bool changes_nothing) const {
    const bool is_copy = kind_of(own.access) >= IN_FLIGHT;
    if (is_in_flight(cell) && !is_copy) race(cell.write);
    if (changes_nothing && !is_copy && is_written(cell)) {
      if (cell.write.when >= floor && !is_ordered(cell.write)) cell.write.access |= SETTLED;
      cell.published = larger(cell.published, block->cluster->fenced);
      return keep_as_reader(cell);
    }
    Record made = own;
    // A lock that is taken with an atomic is often freed with a plain store.
    const bool is_lock =
        kind_of(cell.update.access) == SETTLE && cell.update.access & POLLS && cell.update.when >= floor;
    if (is_lock && !is_copy) made.access = (own.access & ~KIND_MASK) | STRONG_WRITE;
    const Record& read = cell.reads[0];
    const bool loses_an_update =
        read.who == own.who && kind_of(read.access) == VOLATILE_READ && read.when >= cell.write.when;
    const auto check = [&](const Record& other, bool even_if_strong) {
      if ((is_plain(made.access) || is_plain(other.access) || even_if_strong) && !is_ordered(other)) race(other);
    };
    if (!is_in_flight(cell)) check(cell.write, loses_an_update);
    check(cell.update, false), check(cell.reads[0], false), check(cell.reads[1], false);
    cell.write = made, cell.update = {}, cell.published = block->cluster->fenced;
  }
};

template <class Each>
void visit_cells(Place place, u64 bytes, u32 access, Each each) {
  if (!place.region || !place.region->is_watched || !bytes) return;
  Region& region = *place.region;
  const u64 offset = place.host - region.host;
  const u32 shift = __builtin_ctzll(offset | bytes | 16);
  const bool fits = (region.cells && region.shift <= shift) || fit_cells(region, shift);
  if (!fits || (checks_left -= bytes >> region.shift) < 0) {
    watching = false;
    return;
  }
  const Time floor = region.owner == Owner::block ? region.unwritten_since : launched;
  Visit visit{region, record_now(access), floor, offset};
  for (; visit.offset < offset + bytes; visit.offset += 1 << region.shift) {
    each(visit, region.cells[visit.offset >> region.shift], visit.offset - offset);
  }
}

}  // namespace

void watch(Place place, u64 bytes, u32 access, const u8* value) {
  const u32 kind = kind_of(access);
  visit_cells(place, bytes, access, [&](const Visit& visit, Cell& cell, u64 at) {
    if (kind <= VOLATILE_READ) return visit.read(cell);
    if (kind == ACCUMULATE || kind == SETTLE) return visit.update(cell);
    visit.write(cell, value && !memcmp(place.host + at, value + at, 1 << visit.region.shift));
  });
  // What follows a flag is not told by it.
  if (kind > WRITE) tick();
}

bool is_corrupted(Place place, u32 access) {
  return is_load(access) && is_suspected(name_of(record_now(access), place.host - place.region->host));
}

void watch_landing(Place place, u64 bytes, u32 access) {
  visit_cells(place, bytes, access, [](const Visit& visit, Cell& cell, u64) { cell.write = visit.own; });
}

void drop_cells(Region& region) {
  if (!region.cells) return;
  munmap(region.cells, cell_count(region, region.shift) * sizeof(Cell));
  cells_in_use -= cell_count(region, region.shift), region.cells = nullptr;
}

// With no region left, so that no record is from a later time.
EMU_EXPORT void emu_restart_watch() { now = 0, watching = false; }
EMU_EXPORT void emu_allow_cells(s64 cells) { most_cells = cells; }
EMU_EXPORT void emu_allow_checks(s64 checks) { checks_left = checks, watching = checks > 0; }
// 0 if anything went unwatched.
EMU_EXPORT s64 emu_checks_left() { return watching ? checks_left : 0; }

}  // namespace emu
