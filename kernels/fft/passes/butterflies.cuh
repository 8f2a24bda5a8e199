// The part of an FFT that one thread does in its registers.
#pragma once

#include "../complex.cuh"

constexpr int MOST_VALUES = 32;

// w times root(k, n), for constants with k <= n / 2 and n <= 2 * MOST_VALUES.
template <class C>
__device__ __forceinline__ C turned(C w, int k, int n) {
  constexpr int QUARTER = MOST_VALUES / 2;
  constexpr double COSINES[QUARTER + 1] = {
      1, 0.9951847266721969, 0.9807852804032304, 0.9569403357322088, 0.9238795325112867, 0.881921264348355,
      0.8314696123025452, 0.773010453362737, 0.7071067811865476, 0.6343932841636455, 0.5555702330196022,
      0.47139673682599764, 0.3826834323650898, 0.2902846772544624, 0.19509032201612828, 0.0980171403295606, 0};
  const int steps = k * (4 * QUARTER / n), within = steps % QUARTER;
  if (within) w = w * C{RealOf<C>(COSINES[within]), RealOf<C>(-COSINES[QUARTER - within])};
  return steps < QUARTER ? w : times_minus_i(w);
}

// The values are the k-th of COUNT transforms of length DONE. They become every DONE-th value, from k on, of the one
// transform that joins those. With JOINED above 1, so many at a time have been joined already.
template <size_t DONE, int JOINED, class C, int COUNT>
__device__ __forceinline__ void butterflies(C (&values)[COUNT], unsigned k) {
  // Every other root is the next one squared, which is cheap and only doubles its error.
  C roots[COUNT] = {};
  bool squares = false;
#pragma unroll
  for (int half = COUNT / 2; half >= JOINED; half /= 2, squares = !squares) {
    roots[half] = DONE == 1 ? C{1, 0} : squares ? roots[2 * half] * roots[2 * half] : root<C>(k, DONE * 2 * half);
  }

#pragma unroll
  for (int half = JOINED; half < COUNT; half *= 2) {
    C next[COUNT];
#pragma unroll
    for (int pair = 0; pair < COUNT / 2; ++pair) {
      const int low = pair % half;
      const C even = values[pair], odd = values[pair + COUNT / 2], w = turned(roots[half], low, 2 * half);
      C &sum = next[2 * pair - low], &difference = next[2 * pair - low + half];
      if (DONE == 1 && 2 * low % half == 0) {
        sum = even + turned(odd, low, 2 * half), difference = even - turned(odd, low, 2 * half);
      } else {
        // Six multiply-adds, where a product, a sum and a difference take eight instructions.
        sum = {even.x + w.x * odd.x - w.y * odd.y, even.y + w.x * odd.y + w.y * odd.x};
        difference = {fma(RealOf<C>(2), even.x, -sum.x), fma(RealOf<C>(2), even.y, -sum.y)};
      }
    }
#pragma unroll
    for (int i = 0; i < COUNT; ++i) values[i] = next[i];
  }
}
