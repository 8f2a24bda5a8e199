// Stacks, and switching between them. ucontext makes a system call at each switch and is some 40 times slower.
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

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

// A GPU thread has 512 KiB of local memory at most. Only the pages that are touched cost anything.
// An odd number of them spreads the stacks over the TLB's sets.
constexpr size_t STACK_BYTES = 644 * 1024, GUARD_BYTES = 64 * 1024, ALL_STACK_BYTES = MAX_THREADS * STACK_BYTES;

struct Stacks {
  char* base = nullptr;
  int opened = 0;
  int unused[MAX_THREADS], unused_count = 0;
  ~Stacks() {
    if (base) munmap(base, ALL_STACK_BYTES);
  }
} stacks;

}  // namespace

int take_stack() {
  if (stacks.unused_count) return stacks.unused[--stacks.unused_count];
  if (!stacks.base) {
    void* reserved = mmap(nullptr, ALL_STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (reserved == MAP_FAILED) fail(Failure::unsupported, nullptr, "the address space for its threads' stacks");
    stacks.base = static_cast<char*>(reserved);
  }
  mprotect(stacks.base + stacks.opened * STACK_BYTES + GUARD_BYTES, STACK_BYTES - GUARD_BYTES, PROT_READ | PROT_WRITE);
  return stacks.opened++;
}

void return_stack(int stack) { stacks.unused[stacks.unused_count++] = stack; }

void return_all_stacks() {
  stacks.unused_count = 0;
  for (int stack = stacks.opened; stack-- > 0;) return_stack(stack);
}

void* start_frame(int stack, void (*entry)()) {
  // Staggered, or the tops of all stacks would compete for the same few cache sets.
  char* top = stacks.base + (stack + 1) * STACK_BYTES - stack % 128 * 448;
  void** frame = reinterpret_cast<void**>(top) - FRAME_WORDS;
  for (int word = 0; word < FRAME_WORDS; ++word) frame[word] = nullptr;
  frame[RETURN_SLOT] = reinterpret_cast<void*>(entry);
  return frame;
}

bool on_a_fiber_stack(const void* address) {
  return stacks.base && uintptr_t(address) - uintptr_t(stacks.base) < ALL_STACK_BYTES;
}

}  // namespace emu
