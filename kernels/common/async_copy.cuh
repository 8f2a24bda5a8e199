// Copies from global to shared memory that pass through no register. Before Ampere, or under 4 bytes, they are
// plain copies.
#pragma once

#include "pack.cuh"

// Moves one element, or one Pack. Unless `inside`, it reads nothing and writes zeros.
template <class T>
__device__ void copy_async(T* to, const T* from, bool inside = true) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(to), bytes = inside ? sizeof(T) : 0;
  if constexpr (sizeof(T) < 4) {
    *to = inside ? *from : T{};
  } else if constexpr (sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(bytes));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(from), "n"(sizeof(T)), "r"(bytes));
  }
#else
  *to = inside ? *from : T{};
#endif
}

// Closes this thread's current group of copies.
__device__ inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but this thread's latest PENDING groups. Other threads see them after a barrier.
template <int PENDING>
__device__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}
