// The tuning, and the plan that it gives a shape.
#pragma once

#include "launches.cuh"

constexpr size_t largest_tile(size_t value_bytes) {
  constexpr size_t MOST_THREADS = 1024;
  // Turing gives a block 64 KB of shared memory, padding included.
  return std::min<size_t>((CC < 80 ? 32 : 64) * 1024 / value_bytes, MOST_THREADS * THREAD_VALUES);
}

constexpr Tuning tuning_for(size_t value_bytes, size_t size) {
  constexpr size_t LONGEST_COLUMN = 1024;
  // A small transform needs small tiles to reach every SM. A large one needs whole lines of memory.
  const bool is_small = size <= 1 << 20;
  const size_t least_threads = is_small ? 64 : 128, run_bytes = is_small ? 64 : 128, tile = largest_tile(value_bytes);
  return {THREAD_VALUES, least_threads, run_bytes, tile * value_bytes, tile, LONGEST_COLUMN, LAG_BYTES};
}

template <class C, Kind KIND, size_t NZ, size_t NY, size_t NX>
struct ProblemOf {
  using Value = C;
  static constexpr Plan PLAN = plan_of(tuning_for(sizeof(C), NZ * NY * NX), KIND, sizeof(C), NZ, NY, NX);
};
