// The tuning, and the plan that it gives a shape.
#pragma once

#include "launches.cuh"

constexpr Tuning tuning_for(size_t value_bytes) {
  constexpr size_t LEAST_THREADS = 128, MOST_THREADS = 1024, RUN_BYTES = 128, LONGEST_COLUMN = 1024;
  // Turing gives a block 64 KB of shared memory, padding included.
  const size_t tile = std::min<size_t>((CC < 80 ? 32 : 64) * 1024 / value_bytes, MOST_THREADS * THREAD_VALUES);
  return {THREAD_VALUES, LEAST_THREADS, RUN_BYTES, tile * value_bytes, tile, LONGEST_COLUMN, LAG_BYTES};
}

template <class C, Kind KIND, size_t NZ, size_t NY, size_t NX>
struct ProblemOf {
  using Value = C;
  static constexpr Plan PLAN = plan_of(tuning_for(sizeof(C)), KIND, sizeof(C), NZ, NY, NX);
};
