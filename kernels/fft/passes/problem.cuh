// The tuning, and the plan that it gives a shape.
#pragma once

#include "launches.cuh"

constexpr size_t largest_tile(size_t value_bytes, bool is_doubled = false) {
  constexpr size_t MOST_THREADS = 1024;
  // Turing gives a block 64 KB of shared memory, padding included.
  return std::min<size_t>((is_doubled ? 128 : CC < 80 ? 32 : 64) * 1024 / value_bytes, MOST_THREADS * THREAD_VALUES);
}

constexpr size_t USUAL_COLUMN = 1024;

constexpr Tuning tuning_for(size_t value_bytes, size_t size, size_t longest_column) {
  // A small transform needs small tiles to reach every SM. A large one needs whole lines of memory.
  const bool is_small = size <= 1 << 20;
  const size_t least_threads = is_small ? 64 : 128, run_bytes = is_small ? 64 : 128;
  const size_t tile = largest_tile(value_bytes, longest_column > USUAL_COLUMN);
  return {THREAD_VALUES, least_threads, run_bytes, tile * value_bytes, tile, std::min(longest_column, tile), LAG_BYTES};
}

// Longer columns make each pass slower. Twice the length pays if it saves a fourth pass; four times must save two.
constexpr Plan best_plan(Kind kind, size_t value_bytes, size_t nz, size_t ny, size_t nx) {
  constexpr bool HAS_ROOM = CC == 80 || (CC >= 90 && CC < 120);
  const auto with = [&](size_t times) {
    return plan_of(tuning_for(value_bytes, nz * ny * nx, times * USUAL_COLUMN), kind, value_bytes, nz, ny, nx);
  };
  const int passes = with(1).count;
  if (!HAS_ROOM || passes <= 3) return with(1);
  return with(with(4).count < passes - 1 ? 4 : with(2).count < passes ? 2 : 1);
}

template <class C, Kind KIND, size_t NZ, size_t NY, size_t NX>
struct ProblemOf {
  using Value = C;
  static constexpr Plan PLAN = best_plan(KIND, sizeof(C), NZ, NY, NX);
};
