// Arithmetic on float2 and double2 as complex numbers, and the roots of unity.
#pragma once

template <class C>
using RealOf = decltype(C::x);

template <class C, class = RealOf<C>>
__device__ C operator+(C a, C b) { return {a.x + b.x, a.y + b.y}; }

template <class C, class = RealOf<C>>
__device__ C operator-(C a, C b) { return {a.x - b.x, a.y - b.y}; }

template <class C, class = RealOf<C>>
__device__ C operator*(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }

template <class C>
__device__ C scaled(C a, RealOf<C> factor) { return {a.x * factor, a.y * factor}; }

// A sign of 1 leaves it as it is. The inverse transform is the forward one between two conjugations.
template <class C>
__device__ C conjugate(C a, RealOf<C> sign = -1) { return {a.x, a.y * sign}; }

template <class C>
__device__ C times_minus_i(C a) { return {a.y, -a.x}; }

// exp(-2 pi i k / n), where n is a power of two.
template <class C>
__device__ C root(unsigned k, size_t n) {
  C w;
  sincospi(RealOf<C>(k) * (RealOf<C>(-2) / n), &w.y, &w.x);
  return w;
}
