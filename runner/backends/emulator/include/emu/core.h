// CUDA's keywords and built-in variables, and the calls that compiled kernels make into the runtime.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define __host__
#define __device__
#define __global__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
// Empty, because the C++ library writes __attribute__((__noinline__)).
#define __noinline__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
// __shared__ is no macro: rewrite.py turns its declarations into C++.

struct uint3 { unsigned x, y, z; };

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

#pragma GCC visibility push(hidden)

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
constexpr int warpSize = 32;

namespace emu {

constexpr size_t MAX_SHARED_BYTES = 227 * 1024;
constexpr size_t MAX_STATIC_SHARED_BYTES = 48 * 1024;
constexpr unsigned MAX_THREADS = 1024;
constexpr int SM_COUNT = 4;

// As a default argument, here() is the place of the call.
struct Site {
  const char* file;
  int line;
  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

enum class Collective { sync, shuffle, ballot, match, active };

extern unsigned thread_rank;
extern bool returned_early;
extern unsigned char dynamic_shared[];

inline unsigned lane() { return thread_rank % warpSize; }

// Returns how many threads of the block arrived, and for how many of them `predicate` held.
struct Votes { int arrived, yes; };
Votes barrier(bool predicate, Site site);
uint64_t meet_warp(Collective kind, unsigned mask, uint64_t value, unsigned source_lane, Site site);
// Lets every other thread of the block run, for one that may be spinning on them.
void yield();
void run_grid(dim3 grid, dim3 block, size_t shared_bytes, void (*body)(void*), void* context);

[[noreturn]] void unsupported(const char* feature);
[[noreturn]] void trap(const char* what, Site site);
void note_fence();
void note_atomic(const void* address, size_t bytes, const void* caller);

// A thread that leaves by `return` may miss a barrier; one that branches around the barrier may not.
constexpr void note_return() {
  if (!__builtin_is_constant_evaluated()) returned_early = true;
}

// One stands beside each __shared__ variable, so that it can be poisoned for each block.
struct SharedVariable {
  SharedVariable(const volatile void* address, size_t bytes);
};

}  // namespace emu

#pragma GCC visibility pop
