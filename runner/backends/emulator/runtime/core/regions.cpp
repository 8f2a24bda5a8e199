// The global memory that kernels may touch.
//
// A device address is only a number, at which the host has nothing mapped. So host code that follows one faults, as it
// does beside a GPU.
#include "core.h"

namespace emu {

int poison_byte = 0xff;

namespace {

// Python's buffers have addresses above these. Nothing lies within a margin of another region.
constexpr u64 FIRST_ADDRESS = 0x080000000000, MARGIN_BYTES = 64 << 20, ALIGNMENT = 512;

// By address.
List<Region*> regions;
u64 next_address = FIRST_ADDRESS;

// The index of the first region that starts after the address.
size_t after(u64 address) {
  size_t low = 0, high = regions.count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (regions.items[middle]->address <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

u64 distance(const Region& region, u64 address) {
  const u64 end = region.address + region.bytes;
  return address < region.address ? region.address - address : address < end ? 0 : address - end + 1;
}

}  // namespace

Region* region_at(u64 address, u64 bytes) {
  const size_t index = after(address);
  Region* region = index ? regions.items[index - 1] : nullptr;
  return region && bytes <= region->bytes && address - region->address <= region->bytes - bytes ? region : nullptr;
}

Region* region_near(u64 address) {
  Region* nearest = nullptr;
  for (Region* region : regions) {
    const u64 margin = region->is_lent() ? 64 << 10 : region->address == u64(region->host) ? 256 : MARGIN_BYTES;
    if (distance(*region, address) < (nearest ? distance(*nearest, address) : margin)) nearest = region;
  }
  return nearest;
}

Region& add_region(const Region& described) {
  Region* region = static_cast<Region*>(malloc(sizeof(Region)));
  *region = described, region->name = strdup(described.name);
  const size_t index = after(region->address);
  regions.add(region);
  memmove(regions.items + index + 1, regions.items + index, (regions.count - 1 - index) * sizeof region);
  return *(regions.items[index] = region);
}

void remove_region(u64 address) {
  const size_t index = after(address);
  if (!index || regions.items[index - 1]->address != address) return;
  Region* region = regions.items[index - 1];
  regions.remove(index - 1);
  close_windows(0, true);
  drop_cells(*region);
  if (region->owner != Owner::runner && region->owner != Owner::library) free(region->host);
  free(const_cast<char*>(region->name)), free(region);
}

void mark_unwritten(Region& region) {
  region.unwritten_since = tick();
  memcpy(&region.poison, region.host, region.bytes < 8 ? region.bytes : 8);
}

const char* describe(const Region& region, u64 address) {
  static char text[256];
  const char* format = address < region.address    ? "%llu bytes before the start of %s"
                       : distance(region, address) ? "%llu bytes past the end of %s"
                                                   : "byte %llu of %s";
  snprintf(text, sizeof text, format, distance(region, address) ?: address - region.address, region.name);
  return text;
}

const char* describe(u64 address) {
  if (const Region* region = region_near(address)) return describe(*region, address);
  return address < 1 << 20 ? "a null pointer's target" : "memory outside every buffer";
}

// 0 if there is no room. Host code can follow the address only if `is_mapped`.
EMU_EXPORT u64 emu_allocate(const char* name, u64 bytes, Owner owner, bool is_mapped) {
  u8* host = bytes < 1ull << 40 ? static_cast<u8*>(aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT)) : 0;
  if (!host) return 0;
  memset(host, poison_byte, bytes);
  host_sees_memory |= is_mapped;
  const u64 address = is_mapped ? u64(host) : next_address + MARGIN_BYTES;
  if (!is_mapped) next_address += (bytes / MARGIN_BYTES + 3) * MARGIN_BYTES;
  // The host's own writes to mapped memory are not seen.
  add_region({address, bytes, host, name, owner, true, is_mapped && owner != Owner::kernel ? 0 : tick()});
  return address;
}

EMU_EXPORT bool emu_release(u64 address, Owner owner) {
  const Region* region = region_at(address, 0);
  if (!region || region->address != address || region->owner != owner) return false;
  remove_region(address);
  return true;
}

EMU_EXPORT void emu_add_buffer(const char* name, u64 address, u64 bytes, u8* host, bool is_watched, bool lasts) {
  remove_region(address);
  add_region({address, bytes, host, name, lasts ? Owner::library : Owner::runner, is_watched});
}

// Where the bytes are kept, for a copy or a fill. Null if they are not all in one region.
EMU_EXPORT u8* emu_host_bytes(u64 address, u64 bytes, bool is_written) {
  Region* region = region_at(address, bytes);
  if (region && is_written) region->unwritten_since = 0;
  return region ? region->host + (address - region->address) : nullptr;
}

// What a copy that strays there has touched. Null if no device memory is near.
EMU_EXPORT const char* emu_describe_stray(u64 address, u64 bytes) {
  const Region* region = region_near(address);
  if (!region || region->address == u64(region->host)) return nullptr;
  return describe(*region, address < region->address ? address : address + bytes - 1);
}

EMU_EXPORT void emu_mark_unwritten(u64 address) {
  if (Region* region = region_at(address, 0)) mark_unwritten(*region);
}

EMU_EXPORT void emu_set_poison(int byte) { poison_byte = byte; }

EMU_EXPORT void emu_remove_all_regions() {
  for (size_t index = regions.count; index--;) {
    Region& region = *regions.items[index];
    if (region.owner == Owner::library)
      drop_cells(region), region.unwritten_since = 0;
    else
      remove_region(region.address);
  }
  next_address = FIRST_ADDRESS;
}

}  // namespace emu
