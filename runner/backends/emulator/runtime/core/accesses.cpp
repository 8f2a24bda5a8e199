// Every load, store and atomic comes here, and is checked for bounds and alignment at any size.
#include "core.h"

Window emu_windows[2][WINDOWS];

namespace emu {
namespace {

// Nearer than this, a GPU would most likely let a stray access pass.
constexpr u64 SILENT_WITHIN_BYTES = 4096;

bool is_shared(u64 address) { return address >> 32 == SHARED_WINDOW >> 32; }
bool is_local(u64 address) { return address - u64(thread->slab) < SLAB_BYTES; }

[[noreturn]] void fail_outside(const Region* near, u64 address, u64 bytes, u32 access) {
  const u64 stray = near && address >= near->address ? address + bytes - 1 : address;
  if (near && stray + SILENT_WITHIN_BYTES - near->address < near->bytes + 2 * SILENT_WITHIN_BYTES) {
    fail(Failure::wrong, site_of(access), "%s %s", verb_of(access), describe(*near, stray));
  }
  const char* where = near ? describe(*near, stray) : describe(stray);
  fail(Failure::crashed, site_of(access), "illegal memory access: touches %s", where);
}

inline Place in_shared(u32 address, u64 bytes, u32 access) {
  const Block& owner = address >> RANK_SHIFT ? owner_of_shared(address, site_of(access)) : *block;
  address %= 1 << RANK_SHIFT;
  if (address >> SLOT_SHIFT >= launch->shared_count) {
    fail(Failure::crashed, site_of(access), "illegal memory access: touches shared memory outside every variable");
  }
  Region& region = owner.shared[address >> SLOT_SHIFT];
  const u64 offset = u32(address - region.address);
  if (offset + bytes > region.bytes) fail_outside(&region, address, bytes, access);
  return {&region, region.host + offset};
}

inline Place in_local(u64 address, u64 bytes, u32 access) {
  const u64 offset = address - u64(thread->slab);
  // A function's parameters are on the stack.
  if (offset >= SLAB_BYTES || (offset < LOCAL_BYTES && offset + bytes > thread->local_bytes)) {
    fail(Failure::wrong, site_of(access), "%s outside the thread's own arrays", verb_of(access));
  }
  return {nullptr, reinterpret_cast<u8*>(address)};
}

inline Place in_global(u64 address, u64 bytes, u32 access) {
  Region* region = region_at(address, bytes);
  if (!region) fail_outside(region_near(address), address, bytes, access);
  return {region, region->host + (address - region->address)};
}

__attribute__((always_inline)) inline Place found(u64 address, u64 bytes, u32 access) {
  const u32 space = access & SPACE_MASK ?: emu_space_of(address);
  if (space == SHARED) return in_shared(address, bytes, access);
  return space == LOCAL ? in_local(address, bytes, access) : in_global(address, bytes, access);
}

__attribute__((always_inline)) inline Place aligned(u64 address, u32 access) {
  const u32 bytes = access & BYTES_MASK;
  const Place place = found(address, bytes, access);
  if (address & (bytes - 1)) {
    const Region* region = place.region;
    fail(Failure::crashed, site_of(access), "misaligned address: %s %u bytes at %s", verb_of(access), bytes,
         region ? describe(*region, region->address + (place.host - region->host)) : "a local array");
  }
  return place;
}

void open_window(const Region& region, u64 address) {
  const bool is_shared = region.owner == Owner::block;
  // Another block's shared memory is reached by other addresses than its own.
  if (address - region.address >= region.bytes || region.address % 16) return;
  *window_of(address, is_shared) = {region.address, region.bytes, region.host};
}

__attribute__((noinline)) void poll(Place place, u32 access) {
  u64 value = 0;
  memcpy(&value, place.host, access & BYTES_MASK & 15 ?: 8);
  note_poll(u64(place.host), value);
}

}  // namespace

const char* verb_of(u32 access) {
  static const char* const verbs[] = {"reads",   "reads",   "writes",    "writes",
                                      "updates", "updates", "copies to", "copies to"};
  return verbs[(access & KIND_MASK) >> 8];
}

Block& owner_of_shared(u32 address, Site site) {
  const u32 rank = (address >> RANK_SHIFT) - 1;
  if (rank == ~0u) return *block;
  if (rank >= cluster_size) {
    fail(Failure::crashed, site, "illegal memory access: touches shared memory outside its cluster of %u",
         cluster_size);
  }
  Block& owner = block->cluster->blocks[rank];
  if (!owner.alive) {
    fail(Failure::wrong, site, "touches the shared memory of block %llu, which has ended: sync the cluster before that",
         owner.rank);
  }
  return owner;
}

void close_windows(u32 shared_slots, bool on_global_memory) {
  memset(emu_windows[0], 0, shared_slots * sizeof(Window));
  if (on_global_memory) memset(emu_windows[1], 0, sizeof emu_windows[1]);
}

Place locate(u64 address, u64 bytes, u32 access) { return found(address, bytes, access); }

EMU_EXPORT u32 emu_space_of(u64 address) { return is_shared(address) ? SHARED : is_local(address) ? LOCAL : GLOBAL; }

EMU_EXPORT u64 emu_parameter_at(u64 address) {
  const u64 first = u64(launch->parameters);
  return address >> 32 ? address : first + u32(address - first);
}

EMU_EXPORT u32 emu_slot_at(u32 offset) {
  for (u32 slot = 1; slot < launch->shared_count; ++slot) {
    if (offset - launch->shared[slot].address % (1 << SLOT_SHIFT) < launch->shared[slot].bytes) return slot;
  }
  return 0;
}

EMU_EXPORT void* emu_read(u64 address, u32 access) {
  const Place place = aligned(address, access);
  if (is_stale) note_read_of_stale(place.region, access);
  if (access & POLLS) poll(place, access);
  if (watching && place.region && place.region->is_watched) {
    static u8 garbage[BYTES_MASK];
    const bool gets_garbage = corrupting && is_corrupted(place, access);
    watch(place, access & BYTES_MASK, access);
    if (gets_garbage) return memset(garbage, poison_byte, sizeof garbage);
  } else if (may_skip) {
    // It all takes time, which is what the allowance then stands for.
    charge(1);
  } else if (place.region && !(access & POLLS)) {
    open_window(*place.region, address);
  }
  return place.host;
}

EMU_EXPORT void emu_write(u64 address, u32 access, u64 low, u64 high) {
  const Place place = aligned(address, access);
  const u64 value[] = {low, high};
  if (watching) watch(place, access & BYTES_MASK, access, reinterpret_cast<const u8*>(value));
  thread->last_store = site_of(access);
  switch (access & BYTES_MASK) {
    case 1: *place.host = low; break;
    case 2: memcpy(place.host, &low, 2); break;
    case 4: memcpy(place.host, &low, 4); break;
    case 16: memcpy(place.host + 8, &high, 8); [[fallthrough]];
    default: memcpy(place.host, &low, 8);
  }
}

EMU_EXPORT void emu_fence(u32 beyond_cluster, u32 acquires, u32 releases) {
  if (watching) fence(beyond_cluster, acquires, releases);
  // A loop may spin on plain loads, which a fence makes it repeat.
  if (releases) note_poll(0, thread->polls);
}

}  // namespace emu
