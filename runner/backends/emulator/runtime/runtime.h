// What the parts of the runtime share. A copy of the runtime is linked into each compiled kernel.
#pragma once

#include <emu/core.h>

#pragma GCC visibility push(hidden)

namespace emu {

// Mirrored in program.py.
enum class Failure : int { none, wrong, crashed, unsupported };

// entry.cpp: abandons the launch. `code` is an address in the kernel, from which its source line can be found.
[[noreturn]] void fail(Failure kind, const void* code, const char* format, ...) __attribute__((format(printf, 3, 4)));

// fibers.cpp
extern "C" void switch_fiber(void** save, void* resume) asm("emu_switch_fiber");
int take_stack();
void return_stack(int stack);
void return_all_stacks();
void* start_frame(int stack, void (*entry)());
bool on_a_fiber_stack(const void* address);

// scheduler.cpp
extern bool in_kernel, reversed;
extern uint64_t block_rank;

// shared.cpp
void begin_shared(size_t dynamic_bytes);
void check_shared_overrun();
bool is_shared(const void* address);
void check_dynamic_shared(const void* address, size_t bytes, const char* verb, const void* code);

// accesses.cpp
void note_launch();
void note_barrier();
void note_warp_sync();
const char* describe_address(const void* address);

}  // namespace emu

#pragma GCC visibility pop

#define EMU_EXPORT extern "C" __attribute__((visibility("default")))
