// What the parts of the runtime share. It uses no C++ library, whose headers would double its compile time.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../kernel.h"

#define EMU_EXPORT extern "C" __attribute__((visibility("default")))
// How a message names a site. Python puts the file and the line in its place.
#define SITE "\x1f%u\x1f"
// A site of an earlier launch has, from this bit on, how many launches ago that was.
constexpr u32 LAUNCHES_AGO_SHIFT = 16;

namespace emu {

constexpr u32 WARP = 32, MAX_THREADS = 1024, MAX_CLUSTER = 16, BARRIERS = 16;
constexpr Site NO_SITE = ~0u;

// Logical. It moves on whenever threads synchronise, and an access is ordered before whoever knows of a later time.
using Time = u32;

// A set of accesses: see knowledge.cpp. 0 is the empty one.
using Known = u32;

// What a thread has learnt through flags, and what its own flags tell. `near` is within its cluster.
struct Knowledge {
  // `observed` holds for all but plain loads, which need an acquire to make it `acquired`.
  Known acquired, observed;
  // What a fence would acquire.
  Known seen_near, seen_far;
  Known released_near, released_far;
};

// What a thread learns by polling a place. `synced` is how much of its own cluster the writer knew.
struct Flag {
  Known near, far;
  Time synced, when;
  u32 cluster;
};

template <class T>
T larger(T a, T b) {
  return a > b ? a : b;
}

template <class Visit>
void for_each(u32 set, Visit visit) {
  for (; set; set &= set - 1) visit(u32(__builtin_ctz(set)));
}

// Of plain values. All zeros is an empty one.
template <class T>
struct List {
  T* items;
  size_t count, capacity;

  T* begin() const { return items; }
  T* end() const { return items + count; }
  T& add(const T& item) {
    if (count == capacity) items = static_cast<T*>(realloc(items, (capacity = 2 * capacity + 4) * sizeof(T)));
    return items[count++] = item;
  }
  void remove(size_t first, size_t removed = 1) {
    memmove(items + first, items + first + removed, ((count -= removed) - first) * sizeof(T));
  }
};

// Mirrored in interface.py, as are Launch and Count.
enum class Failure : int { none, wrong, crashed, unsupported };

struct SharedVariable {
  const char* name;
  u64 address, bytes;
};

struct Launch {
  void (*kernel)(const u8* parameters, const u64* variables);
  const u8* parameters;
  const u64* variables;
  // The first is the dynamic shared memory.
  const SharedVariable* shared;
  // Pairs of sites: a barrier, and a store that comes only after it.
  const u32* stores_after_barriers;
  u32 parameter_bytes, shared_count, pair_count, sm_count, is_cooperative;
  // Of each thread at its start, if ptxas has honoured setmaxnreg.
  u32 registers;
  // Not where only a compiler has written the code that uses it.
  u32 watches_shared;
  u32 grid[3], block[3], cluster[3];
};

constexpr u32 MOST_DIMS = 5;

// As interface.py and cudart/driver.cpp write it.
struct TensorMap {
  char mark[8];
  u64 address, strides[MOST_DIMS - 1];
  u32 last[MOST_DIMS], box[MOST_DIMS], rank, element_bytes, swizzle;
};

struct Cell;

// A library's memory outlasts a program.
enum class Owner : u8 { runner, host_code, kernel, block, library };

// Memory that a kernel may touch.
struct Region {
  u64 address, bytes;
  u8* host;
  const char* name;
  Owner owner;
  bool is_watched;
  // What has not been written since then holds poison. 0 if all of it is written.
  Time unwritten_since;
  // A cell for each 2^shift bytes, in pages that are made as they are first touched.
  Cell** pages;
  u32 shift;
  // For each stretch of it, the last pass that was charged for touching it.
  u32* charged;
  // If the host writes it unseen: the poison of what is unwritten, by which the rest is told from it.
  u64 poison;

  bool is_lent() const { return address == u64(host) && (owner == Owner::runner || owner == Owner::library); }
};

struct Place {
  Region* region;  // null in local memory
  u8* host;
};

struct PendingCopy {
  Place target;
  u32 access, group;
  u8 data[16];
};

struct PendingRead {
  u32 address, group;
  Site site;
};

struct Thread;
// Gives each of the lanes that have met its `result`.
using Combine = void (*)(Thread* lanes, u32 members);

struct Thread {
  void* resume;  // null until it first waits
  u8* slab;
  u64 value, result;
  Combine combine;
  u32 mask, mode, argument;
  Site site, last_store;
  u32 index[3], rank, local_bytes, cluster_phase;
  // For telling when it goes round in a circle.
  u32 polls;
  u64 polled;
  // What to say if it waits for ever. Null unless it waits for its own block.
  const char* if_stuck;
  Knowledge knows;
  u32 copy_group;
  List<PendingCopy> copies;
};

struct Warp {
  // Sets of lanes.
  u32 alive, ready, meeting, converging, yielded, awaiting_cluster;
  // It knows its own lanes' accesses before `met`, and the whole cluster's before `heard`.
  Time met, heard;
  Knowledge knows;
  u32 read_group, registers, products;
  Site product_site;
};

struct Barrier {
  u32 arrived, expected, votes;
  u64 outcome;
  u32 waiting[WARP];
  // Where each warp waits, if its lanes must all wait in one place.
  Site sites[WARP];
};

struct Mbarrier {
  const u8* word;
  u32 phase, expected, pending;
  s32 bytes;
  Time completed;
  bool is_invalid;
};

struct Cluster;

struct Block {
  Warp warps[WARP];
  u32 ready_warps, alive, index[3], rank_in_cluster;
  u64 rank;
  Thread* threads;
  Cluster* cluster;
  Region* shared;
  Time met;
  u32 busy_barriers;
  Barrier barriers[BARRIERS];
  // The latest thread to end after a store, and where that was.
  u32 ended_thread;
  Site ended_after;
  List<Mbarrier> mbarriers;
  // By warp.
  List<PendingRead> reads[WARP];
};

// Without clusters, each block is one.
struct Cluster {
  Block* blocks;
  u64 first_rank;
  u32 alive, arrived, phase;
  Time started, met;
  Knowledge knows;
};

// failures.cpp: abandons the launch.
[[noreturn]] void fail(Failure kind, Site site, const char* format, ...) __attribute__((format(printf, 3, 4)));

// fibers.cpp
extern "C" void switch_fiber(void** save, void* resume) asm("emu_switch_fiber");
constexpr size_t LOCAL_BYTES = 512 * 1024, SLAB_BYTES = LOCAL_BYTES + 324 * 1024;
u8* take_slab();
void return_slab(u8* slab);
void return_all_slabs();
void* start_frame(u8* slab, void (*entry)());

// scheduler.cpp. `thread` is null outside a kernel.
extern const Launch* launch;
extern Block* block;
extern Thread* thread;
extern u32 warp_count, cluster_size;
extern bool reversed;
extern u64 grid_workspace;
inline u32 lane() { return thread->rank % WARP; }
inline Warp& warp() { return block->warps[thread->rank / WARP]; }
void wake(Block& of, u32 warp, u32 lanes);
// Returns once someone has woken this thread.
void wait();
// Lets all others run, for a thread that may be spinning on them.
void yield();
void note_poll(u64 address, u64 value);
// Yields, for what another thread of the cluster must do.
void yield_for(Site site, const char* if_stuck);
void note_progress();
bool clusters_overlap();
// Drops the blocks that are running.
[[noreturn]] void abandon_clusters();
void run_grid(const Launch& asked);

// barriers.cpp
void leave_barriers();
[[noreturn]] void report_barrier_deadlock();

// warps.cpp
u64 meet(Site site, u32 mask, Combine combine, u32 mode, u64 value, u32 argument);
void check_warpgroups();
void release_converged(u32 warp);
void leave_meetings();
void report_any_meeting_deadlock();

// regions.cpp
extern int poison_byte;
Region* region_at(u64 address, u64 bytes);
Region* region_near(u64 address);
Region& add_region(const Region& region);
void remove_region(u64 address);
void mark_unwritten(Region& region);
const char* describe(const Region& region, u64 address);
const char* describe(u64 address);

// accesses.cpp
Place locate(u64 address, u64 bytes, u32 access);
void close_windows(u32 shared_slots, bool on_global_memory);
Block& owner_of_shared(u32 address, Site site);
inline Site site_of(u32 access) { return access >> SITE_SHIFT; }
const char* verb_of(u32 access);

// coverage.cpp. After a gap, some accesses have no record. Once blocks were left out, memory is stale.
extern bool watching, has_gap, may_skip, is_stale, host_sees_memory;
void begin_covering(u64 clusters);
// The cluster to start when none is running, in place of `next`.
u64 choose_cluster(u64 next);
void end_covering();
void charge(u32 checks);
void charge_for(Region& region, u64 offset, u64 bytes, u32 shift);
void note_read_of_stale(const Region* region, u32 access);

// transactions.cpp
constexpr s64 NO_STRIDE = s64(1) << 62;
// Of one probe in one space. The stride and the array are those of its most wasteful request.
struct Count {
  // `guessed` is the part of the transactions for which no exact rule is known.
  double requests, transactions, ideal, guessed;
  u64 most_wasted;
  s64 stride;
  const char* array;
};
extern bool counting;
void begin_counting(u64 clusters);
// As choose_cluster, which it stands in for.
u64 choose_counted(u64 next);

// knowledge.cpp
extern bool has_knowledge;
void forget_knowledge(u64 blocks);
inline u32 own_number() { return u32(block->rank) * MAX_THREADS + thread->rank; }
bool has_heard_of(u32 who, Time when, bool as_a_plain_load);
void fence(bool beyond_cluster, bool acquires, bool releases);
void publish(Flag& flag, u32 access, bool keeps_earlier);
void learn(const Flag& flag, u32 access, Time floor);
void share_with_warp();
void share_with_cluster();

// streams.cpp
extern bool has_unordered_launches;
void forget_queued_work();
void begin_queued_launch();
void end_queued_launch();
// How many launches ago the access was, if nothing orders that launch before this one. Otherwise 0.
u32 unordered_launch_at(Time when);

// races.cpp
extern bool races_are_allowed;
extern Time now, launched;
inline Time tick() { return ++now; }
// `value` is what a write is about to put there.
void watch(Place place, u64 bytes, u32 access, const u8* value = nullptr);
void watch_landing(Place place, u64 bytes, u32 access);
bool is_corrupted(Place place, u32 access);
void drop_cells(Region& region);
// An access to these bytes between the two times, or 0.
u32 access_between(u64 address, u64 bytes, Time start, Time end, bool only_writes);

// suspicions.cpp
enum Suspicion : int { RACES, UNWRITTEN_READS, DROPPED_RACES, FORGIVEN, SUSPICIONS };
constexpr size_t TEXT_BYTES = 512;
extern bool corrupting;
void suspect_read(u64 read);
bool is_suspected(u64 read);
bool is_new_suspicion(Suspicion kind, Site first, Site second);
void add_suspicion(Suspicion kind, const char* format, ...) __attribute__((format(printf, 2, 3)));

// copies.cpp
void land_all_copies();
// At once, between generic addresses. A source of 0 gives zeros.
void copy_bytes(Site site, u64 target, u64 source, u32 bytes);

}  // namespace emu

// For arithmetic/, cudart/ and Python.
EMU_EXPORT void emu_meet_whole_warp(Site site, emu::Combine combine, void* operands);
// Of the shared variable that has this offset in its slot.
EMU_EXPORT u32 emu_slot_at(u32 offset);
// For 16 bytes of shared memory that a warp's asynchronous product has begun to read.
EMU_EXPORT void emu_read_until_waited(Site site, u32 address);
EMU_EXPORT void emu_count_product(Site site);
EMU_EXPORT void emu_commit_reads();
EMU_EXPORT void emu_wait_for_reads(u32 pending_groups);
EMU_EXPORT u64 emu_allocate(const char* name, u64 bytes, emu::Owner owner, bool is_mapped);
EMU_EXPORT bool emu_release(u64 address, emu::Owner owner);
EMU_EXPORT u8* emu_host_bytes(u64 address, u64 bytes, bool is_written);
EMU_EXPORT const char* emu_describe_stray(u64 address, u64 bytes);
EMU_EXPORT void emu_abandon_call();
EMU_EXPORT const void* emu_host;
// Whether the host may not go on from these bytes, since blocks that were left out might have changed them.
EMU_EXPORT bool emu_is_stale(u64 address);
EMU_EXPORT void emu_create_stream(u64 stream, bool is_blocking);
// The launch or the copy that follows is on this stream.
EMU_EXPORT void emu_queue_on(u64 stream);
// Null, or what it races with.
EMU_EXPORT const char* emu_queue_copy(u64 address, u64 bytes, bool is_written);
EMU_EXPORT void emu_record_event(u64 event, u64 stream);
EMU_EXPORT void emu_wait_for_event(u64 stream, u64 event);
// Of the host, for a stream or an event.
EMU_EXPORT void emu_synchronize(u64 handle);
EMU_EXPORT void emu_synchronize_all();
