// The memory of PyTorch's tensors. Its own operators work on it unseen, so kernels know it by the host's addresses.
#include "core.h"

namespace emu {
namespace {

// Never touched, so it costs only addresses. A stray access lands here, and not in the next tensor.
constexpr u64 APART_BYTES = 64 << 10, TENSOR_ALIGNMENT = 512;

int filler = 0xff;

// Operators allocate in several threads, but never while a kernel runs.
struct Lock {
  static inline bool is_held;
  Lock() { while (__atomic_test_and_set(&is_held, __ATOMIC_ACQUIRE)); }
  ~Lock() { __atomic_clear(&is_held, __ATOMIC_RELEASE); }
};

}  // namespace

// Null if there is no room.
EMU_EXPORT u8* emu_allocate_tensor(u64 bytes) {
  void* whole;
  if (posix_memalign(&whole, TENSOR_ALIGNMENT, bytes + 2 * APART_BYTES)) return nullptr;
  u8* host = static_cast<u8*>(memset(static_cast<u8*>(whole) + APART_BYTES, filler, bytes));
  const Lock lock;
  mark_unwritten(add_region({u64(host), bytes, host, "a tensor that the function made", Owner::library, true}));
  return host;
}

EMU_EXPORT void emu_release_tensor(u8* host) {
  if (!host) return;
  const Lock lock;
  remove_region(u64(host)), free(host - APART_BYTES);
}

EMU_EXPORT void emu_fill_tensors_with(int byte) { filler = byte; }

// Gives a tensor's memory the name that a kernel has for it. False if the address is in no region.
EMU_EXPORT bool emu_name_tensor(u64 address, const char* name) {
  Region* region = region_at(address, 0);
  if (region && region->owner == Owner::library) free(const_cast<char*>(region->name)), region->name = strdup(name);
  return region;
}

}  // namespace emu
