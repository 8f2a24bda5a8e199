// Between the spectrum of 2n real values, and that of the n complex ones that they form in pairs.
#pragma once

#include "tile.cuh"

// From values k and n - k of the pairs' spectrum, and root(k, 2n): twice value k of the real one. From the conjugates
// of the real spectrum's, it gives the conjugate of the pairs'.
template <class C>
__device__ C with_mirror(C own, C mirror, C w) {
  return own + conjugate(mirror) + w * times_minus_i(own - conjugate(mirror));
}

// After a tile's transform. Returns value n of the spectrum, to the thread that holds value 0.
template <class Tile, class C, int VALUES>
__device__ C untangle(C (&values)[VALUES]) {
  constexpr int N = VALUES * Tile::SPREAD;
  const Seat seat = Tile::last_seat();
  C* row = Tile::shared() + seat.line * (N + 1);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < VALUES; ++i) row[seat.j + i * Tile::SPREAD] = values[i];
  if (seat.j == 0) row[N] = values[0];
  __syncthreads();
  const C w = root<C>(seat.j, 2 * N), last = {values[0].x - values[0].y, 0};
#pragma unroll
  for (int i = 0; i < VALUES; ++i) {
    values[i] = scaled(with_mirror(values[i], row[N - seat.j - i * Tile::SPREAD], turned(w, i, 2 * VALUES)), 0.5f);
  }
  return last;
}

// Before a tile's transform. `mirror` is where the mirror of the thread's first value lies.
template <class Tile, class C, int VALUES>
__device__ void tangle(C (&values)[VALUES], const C* mirror, RealOf<C> sign) {
  const C w = root<C>(Tile::first_seat().j, 2 * VALUES * Tile::SPREAD);
#pragma unroll
  for (int i = 0; i < VALUES; ++i) {
    values[i] = with_mirror(values[i], conjugate(mirror[-i * Tile::SPREAD], sign), turned(w, i, 2 * VALUES));
  }
}
