// Checks on memory accesses. The compiler's sanitizers insert the calls; these functions replace their runtimes.
#include <stdio.h>
#include <string.h>

#include <string>
#include <unordered_map>
#include <vector>

#include "runtime.h"

namespace emu {
namespace {

// No other data lies this close to a buffer: see memory.py.
size_t margin_bytes;

struct Buffer { std::string name; uintptr_t start; size_t bytes; };
std::vector<Buffer> buffers;

// The last plain write to an address, and the thread that has since read it with nothing to order the two.
struct Write { uint64_t block, time; unsigned thread; uint64_t unordered_reader; };
std::unordered_map<const void*, Write> writes;
std::unordered_map<uint64_t, uint64_t> fence_times;
uint64_t now, barrier_time, warp_sync_times[MAX_THREADS / warpSize];

uint64_t own_id() { return block_rank * MAX_THREADS + thread_rank + 1; }

const Buffer* buffer_near(const void* address) {
  const Buffer* nearest = nullptr;
  size_t least = margin_bytes;
  for (const Buffer& buffer : buffers) {
    const uintptr_t at = uintptr_t(address), end = buffer.start + buffer.bytes;
    const size_t distance = at < buffer.start ? buffer.start - at : at < end ? 0 : at - end + 1;
    if (distance < least) nearest = &buffer, least = distance;
  }
  return nearest;
}

void check_bounds(const void* address, size_t bytes, const char* verb, const void* code) {
  check_dynamic_shared(address, bytes, verb, code);
  const Buffer* buffer = buffer_near(address);
  if (!buffer) return;
  const char* last = static_cast<const char*>(address) + bytes - 1;
  if (uintptr_t(address) < buffer->start) fail(Failure::wrong, code, "%s %s", verb, describe_address(address));
  if (uintptr_t(last) >= buffer->start + buffer->bytes)
    fail(Failure::wrong, code, "%s %s", verb, describe_address(last));
}

bool ordered_before_now(const Write& write, const void* address) {
  if (write.block == block_rank) {
    const bool same_warp = write.thread / warpSize == thread_rank / warpSize;
    if (write.thread == thread_rank || write.time < barrier_time) return true;
    if (same_warp && write.time < warp_sync_times[thread_rank / warpSize]) return true;
  } else if (is_shared(address)) {
    return true;
  }
  const auto fence = fence_times.find(write.block);
  return fence != fence_times.end() && write.time < fence->second;
}

void on_read(const void* address, size_t bytes, const void* code) {
  if (!in_kernel || on_a_fiber_stack(address)) return;
  check_bounds(address, bytes, "reads", code);
  const auto write = writes.find(address);
  if (write != writes.end() && !ordered_before_now(write->second, address)) write->second.unordered_reader = own_id();
}

// Taking turns hides a forgotten atomic from the result, so it is found by its pattern: a thread reads what
// another wrote, with nothing to order them, and then writes there itself.
void on_write(const void* address, size_t bytes, const void* code) {
  if (!in_kernel || on_a_fiber_stack(address) || address == &returned_early) return;
  check_bounds(address, bytes, "writes", code);
  Write& write = writes[address];
  if (write.unordered_reader == own_id()) {
    fail(Failure::wrong, code,
         "race: updates %s, as does thread %u of block %llu, with no atomic or barrier between them",
         describe_address(address), write.thread, (unsigned long long)write.block);
  }
  write = {block_rank, ++now, thread_rank, 0};
}

}  // namespace

void note_launch() { writes.clear(), fence_times.clear(); }
void note_barrier() { barrier_time = ++now; }
void note_warp_sync() { warp_sync_times[thread_rank / warpSize] = ++now; }

void note_fence() {
  if (!writes.empty()) fence_times[block_rank] = ++now;
}

void note_atomic(const void* address, size_t bytes, const void* caller) {
  if (in_kernel) check_bounds(address, bytes, "updates", caller);
}

const char* describe_address(const void* address) {
  static char text[256];
  const uintptr_t at = uintptr_t(address);
  const Buffer* buffer = buffer_near(address);
  if (!buffer) {
    if (at < 1 << 20) return "a null pointer's target";
    if (on_a_fiber_stack(address)) return "the end of its stack";
    return is_shared(address) ? "shared memory" : "memory outside every buffer";
  }
  const char* name = buffer->name.c_str();
  if (at < buffer->start) {
    snprintf(text, sizeof text, "%zu bytes before the start of %s", size_t(buffer->start - at), name);
  } else if (at - buffer->start >= buffer->bytes) {
    snprintf(text, sizeof text, "%zu bytes past the end of %s", size_t(at - buffer->start - buffer->bytes + 1), name);
  } else {
    snprintf(text, sizeof text, "byte %zu of %s", size_t(at - buffer->start), name);
  }
  return text;
}

EMU_EXPORT void emu_label(const char* name, uintptr_t start, size_t bytes, size_t margin) {
  buffers.push_back({name, start, bytes});
  margin_bytes = margin;
}

#define CALLER __builtin_return_address(0)
#define ACCESS_HOOKS(bytes)                                                                         \
  void __tsan_read##bytes(void* address) { on_read(address, bytes, CALLER); }                       \
  void __tsan_write##bytes(void* address) { on_write(address, bytes, CALLER); }                     \
  void __tsan_unaligned_read##bytes(void* address) { on_read(address, bytes, CALLER); }             \
  void __tsan_unaligned_write##bytes(void* address) { on_write(address, bytes, CALLER); }

struct SourceLocation { const char* file; uint32_t line, column; };
struct TypeName { uint16_t kind, width; char name[1]; };
struct MisuseData { SourceLocation location; const TypeName* type; };

extern "C" {

ACCESS_HOOKS(1) ACCESS_HOOKS(2) ACCESS_HOOKS(4) ACCESS_HOOKS(8) ACCESS_HOOKS(16)
void __tsan_read_range(void* address, size_t bytes) { on_read(address, bytes, CALLER); }
void __tsan_write_range(void* address, size_t bytes) { on_write(address, bytes, CALLER); }
void* __tsan_memset(void* to, int byte, size_t bytes) { return memset(to, byte, bytes); }
void* __tsan_memmove(void* to, const void* from, size_t bytes) { return memmove(to, from, bytes); }
void* __tsan_memcpy(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes); }
void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void**) {}
void __tsan_vptr_update(void**, void*) {}

void __ubsan_handle_type_mismatch_v1(const MisuseData* data, uintptr_t address) {
  if (!in_kernel) return;
  fail(Failure::crashed, nullptr, "misaligned address: a %s at %s, at %s:%u", data->type->name,
       describe_address(reinterpret_cast<void*>(address)), data->location.file, data->location.line);
}

void __ubsan_handle_out_of_bounds(const MisuseData* data, uintptr_t) {
  if (!in_kernel) return;
  fail(Failure::wrong, nullptr, "an index is out of the bounds of a %s, at %s:%u", data->type->name,
       data->location.file, data->location.line);
}

}  // extern "C"

}  // namespace emu
