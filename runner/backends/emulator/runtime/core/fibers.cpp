// Stacks, and switching between them. ucontext makes a system call at each switch and is some 40 times slower.
#include <sys/mman.h>

#include "core.h"

#if defined(__x86_64__)
constexpr int FRAME_WORDS = 8, RETURN_SLOT = 6;
asm(R"(
  .text
  .p2align 4
emu_switch_fiber:
  pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
  ret
)");
#elif defined(__aarch64__)
constexpr int FRAME_WORDS = 20, RETURN_SLOT = 11;
asm(R"(
  .text
  .p2align 4
emu_switch_fiber:
  sub sp, sp, #160
  stp x19, x20, [sp, #0]
  stp x21, x22, [sp, #16]
  stp x23, x24, [sp, #32]
  stp x25, x26, [sp, #48]
  stp x27, x28, [sp, #64]
  stp x29, x30, [sp, #80]
  stp d8, d9, [sp, #96]
  stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  mov x9, sp
  str x9, [x0]
  mov sp, x1
  ldp x19, x20, [sp, #0]
  ldp x21, x22, [sp, #16]
  ldp x23, x24, [sp, #32]
  ldp x25, x26, [sp, #48]
  ldp x27, x28, [sp, #64]
  ldp x29, x30, [sp, #80]
  ldp d8, d9, [sp, #96]
  ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  add sp, sp, #160
  ret
)");
#else
#error "the emulator runs on x86-64 and arm64"
#endif

namespace emu {
namespace {

// A thread's slab is its local memory, then its stack. Only the pages that are touched cost anything, and an odd
// number of them spreads the stacks over the TLB's sets.
constexpr size_t CHUNK_BYTES = MAX_THREADS * SLAB_BYTES;

List<u8*> chunks, unused;

void open_chunk(u8* chunk) {
  for (size_t slab = MAX_THREADS; slab-- > 0;) unused.add(chunk + slab * SLAB_BYTES);
}

}  // namespace

u8* take_slab() {
  if (!unused.count) {
    void* chunk =
        mmap(nullptr, CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (chunk == MAP_FAILED) fail(Failure::unsupported, NO_SITE, "the address space for its threads' stacks");
    madvise(chunk, CHUNK_BYTES, MADV_NOHUGEPAGE);
    open_chunk(chunks.add(static_cast<u8*>(chunk)));
  }
  return unused.items[--unused.count];
}

void return_slab(u8* slab) { unused.add(slab); }

void return_all_slabs() {
  while (chunks.count > 1) munmap(chunks.items[--chunks.count], CHUNK_BYTES);
  unused.count = 0;
  if (chunks.count) open_chunk(chunks.items[0]);
}

void* start_frame(u8* slab, void (*entry)()) {
  // Staggered, or the tops of all stacks would compete for the same few cache sets.
  u8* top = slab + SLAB_BYTES - uintptr_t(slab) / SLAB_BYTES % 128 * 448;
  void** frame = reinterpret_cast<void**>(top) - FRAME_WORDS;
  for (int word = 0; word < FRAME_WORDS; ++word) frame[word] = nullptr;
  frame[RETURN_SLOT] = reinterpret_cast<void*>(entry);
  return frame;
}

EMU_EXPORT u64 emu_enter(Site site, u32 bytes, u32 alignment) {
  constexpr size_t ROOM_FOR_A_FRAME = 128 * 1024;
  const u32 start = (thread->local_bytes + alignment - 1) / alignment * alignment;
  const size_t stack_left = static_cast<u8*>(__builtin_frame_address(0)) - (thread->slab + LOCAL_BYTES);
  if (start + bytes > LOCAL_BYTES || stack_left < ROOM_FOR_A_FRAME) {
    fail(Failure::crashed, site, "illegal memory access: touches the end of its stack");
  }
  thread->local_bytes = start + bytes;
  if (watching) memset(thread->slab + start, poison_byte, bytes);
  return u64(thread->slab + start);
}

EMU_EXPORT void emu_leave(u64 locals) { thread->local_bytes = locals - u64(thread->slab); }

}  // namespace emu
