// Where a pass finds each tile in global memory, and where it leaves it.
#pragma once

#include "plan.cuh"
#include "real.cuh"

// `work` holds the values between the first pass and the last. It may be `out`.
template <class C>
struct Buffers {
  const C* in;
  C *work, *out;
  RealOf<C> sign;
};

// Problem has a type Value and a constant PLAN.
template <class Problem, int INDEX>
struct PassOf {
  using C = typename Problem::Value;
  static constexpr Pass PASS = Problem::PLAN.passes[INDEX];
  static constexpr Kind KIND = Problem::PLAN.kind;
  static constexpr bool IS_FIRST = INDEX == 0, IS_LAST = INDEX + 1 == Problem::PLAN.count;
  static constexpr bool LEADS = INDEX == Problem::PLAN.fused, FOLLOWS = !IS_FIRST && INDEX - 1 == Problem::PLAN.fused;
  static constexpr bool UNTANGLES = KIND == Kind::FROM_REAL && IS_FIRST, TANGLES = KIND == Kind::TO_REAL && IS_LAST;

  static constexpr int VALUES = PASS.values;
  using Own = Tile<C, PASS.length, VALUES, PASS.lines, PASS.abreast_in, PASS.abreast_out>;

  // A pass with a launch of its own is one chunk.
  static constexpr unsigned STRIDE = PASS.stride, SLAB = PASS.slab, PITCH = Problem::PLAN.pitch;
  static constexpr unsigned LINES = (LEADS || FOLLOWS ? Problem::PLAN.chunk : Problem::PLAN.size) / SLAB * STRIDE;
  static constexpr unsigned TILES = (LINES - 1) / PASS.lines + 1;
  static constexpr bool TILES_ARE_WHOLE = LINES % PASS.lines == 0;

  static constexpr unsigned AXIS_STRIDE = Problem::PLAN.stride_of(PASS.axis), IN_PITCH = PITCH - UNTANGLES;
  static constexpr size_t IN_STRIDE = IS_FIRST ? Problem::PLAN.axes[PASS.axis].length / PASS.length * STRIDE : STRIDE;

  // Lines are counted in the order that makes those of a tile neighbours where they are read.
  __device__ static unsigned start_of(unsigned line) {
    constexpr unsigned ABREAST = PASS.abreast_in, SPACING = PASS.spacing;
    const unsigned group = line / ABREAST;
    if (SPACING > 1) line = (group / SPACING * ABREAST + line % ABREAST) * SPACING + group % SPACING;
    return line / STRIDE * SLAB + line % STRIDE;
  }

  template <int AXIS, int DIGIT = 0>
  __device__ static unsigned reversed(unsigned index, unsigned so_far = 0) {
    constexpr unsigned RADIX = Problem::PLAN.axes[AXIS].radices[DIGIT];
    if constexpr (DIGIT + 1 >= Problem::PLAN.axes[AXIS].digits) {
      return so_far * RADIX + index;
    } else {
      return reversed<AXIS, DIGIT + 1>(index / RADIX, so_far * RADIX + index % RADIX);
    }
  }

  __device__ static unsigned in_the_input(unsigned place) {
    constexpr unsigned NY = Problem::PLAN.axes[Y].length;
    const unsigned row = place / PITCH;
    return (reversed<Z>(row / NY) * NY + reversed<Y>(row % NY)) * IN_PITCH + reversed<X>(place % PITCH);
  }

  // Of two passes in one launch, only what the first writes should stay in L2.
  __device__ static C load(const C* from) { return LEADS ? __ldcs(from) : *from; }
  __device__ static void store(C* to, C value) { FOLLOWS ? __stcs(to, value) : __stwb(to, value); }

  __device__ __forceinline__ static void run(Buffers<C> buffers, unsigned chunk, unsigned tile) {
    constexpr unsigned TILE_LINES = PASS.lines, LENGTH = PASS.length;
    constexpr size_t EARLIER = PASS.earlier;
    const auto has = [&](Seat seat) { return TILES_ARE_WHOLE || tile * TILE_LINES + seat.line < LINES; };
    const auto start = [&](Seat seat) { return start_of(chunk * LINES + tile * TILE_LINES + seat.line); };
    const Seat first = Own::first_seat(), last = Own::last_seat();

    C values[VALUES] = {};
    if (has(first)) {
      const C* line = IS_FIRST ? buffers.in + in_the_input(start(first)) : buffers.work + start(first);
      const RealOf<C> sign = IS_FIRST ? buffers.sign : 1;
#pragma unroll
      for (int i = 0; i < VALUES; ++i) {
        values[i] = conjugate(load(line + first.j * IN_STRIDE + i * Own::SPREAD * IN_STRIDE), sign);
      }
      if constexpr (TANGLES) tangle<Own>(values, line + LENGTH - first.j, sign);
    }

    Own::template transform<EARLIER>(values, start(first) / AXIS_STRIDE % EARLIER);

    C* line = (IS_LAST ? buffers.out : buffers.work) + (TANGLES ? start(last) / PITCH * LENGTH : start(last));
    if constexpr (UNTANGLES) {
      const C highest = untangle<Own>(values);
      if (has(last) && last.j == 0) line[LENGTH] = highest;
    }
    if (!has(last)) return;
    const RealOf<C> sign = IS_LAST ? buffers.sign : 1;
#pragma unroll
    for (int i = 0; i < VALUES; ++i) {
      store(line + last.j * STRIDE + size_t(i) * Own::SPREAD * STRIDE, conjugate(values[i], sign));
    }
  }
};
