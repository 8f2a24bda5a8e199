// Barriers, fences and warp functions.
#pragma once

#include <string.h>

#include <type_traits>

#include "core.h"

#define EMU_SITE ::emu::Site site = ::emu::Site::here()

namespace emu {

template <class T>
uint64_t bits_of(T value) {
  static_assert(sizeof(T) <= 8, "a warp function moves at most 8 bytes");
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
T shuffle(unsigned mask, T value, unsigned source_lane, Site site) {
  const uint64_t bits = meet_warp(Collective::shuffle, mask, bits_of(value), source_lane, site);
  __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

// CUDA's overloads start at int, so narrower integers are widened.
template <class T>
using Promoted = std::conditional_t<std::is_integral<T>::value && sizeof(T) < sizeof(int), int, T>;

inline unsigned members(unsigned mask, Site site) { return meet_warp(Collective::ballot, mask, 1, 0, site); }

template <class T, class Combine>
T reduce_warp(unsigned mask, T value, Combine combine, Site site) {
  unsigned rest = members(mask, site);
  T total = shuffle(mask, value, __builtin_ctz(rest), site);
  while (rest &= rest - 1) total = combine(total, shuffle(mask, value, __builtin_ctz(rest), site));
  return total;
}

}  // namespace emu

inline void __syncthreads(EMU_SITE) { emu::barrier(false, site); }
inline int __syncthreads_count(int predicate, EMU_SITE) { return emu::barrier(predicate, site).yes; }
inline int __syncthreads_or(int predicate, EMU_SITE) { return emu::barrier(predicate, site).yes > 0; }
inline int __syncthreads_and(int predicate, EMU_SITE) {
  const emu::Votes votes = emu::barrier(predicate, site);
  return votes.yes == votes.arrived;
}

inline void __threadfence() { emu::note_fence(); emu::yield(); }
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }
inline void __nanosleep(unsigned) { emu::yield(); }
[[noreturn]] inline void __trap(EMU_SITE) { emu::trap("__trap() was called", site); }

inline void __syncwarp(unsigned mask = ~0u, EMU_SITE) { emu::meet_warp(emu::Collective::sync, mask, 0, 0, site); }
inline unsigned __activemask(EMU_SITE) { return emu::meet_warp(emu::Collective::active, 0, 0, 0, site); }

inline unsigned __ballot_sync(unsigned mask, int predicate, EMU_SITE) {
  return emu::meet_warp(emu::Collective::ballot, mask, predicate != 0, 0, site);
}
inline int __any_sync(unsigned mask, int predicate, EMU_SITE) { return __ballot_sync(mask, predicate, site) != 0; }
inline int __all_sync(unsigned mask, int predicate, EMU_SITE) { return !__any_sync(mask, !predicate, site); }
inline int __uni_sync(unsigned mask, int predicate, EMU_SITE) {
  return __all_sync(mask, predicate, site) || !__any_sync(mask, predicate, site);
}

template <class T>
unsigned __match_any_sync(unsigned mask, T value, EMU_SITE) {
  return emu::meet_warp(emu::Collective::match, mask, emu::bits_of(value), 0, site);
}

template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* predicate, EMU_SITE) {
  const unsigned alike = __match_any_sync(mask, value, site);
  *predicate = alike == emu::members(mask, site);
  return *predicate ? mask : 0;
}

template <class T>
emu::Promoted<T> __shfl_sync(unsigned mask, T value, int source, int width = warpSize, EMU_SITE) {
  return emu::shuffle(mask, value, (emu::lane() & ~(width - 1)) | (source & (width - 1)), site);
}

template <class T>
emu::Promoted<T> __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize, EMU_SITE) {
  delta %= warpSize;
  return emu::shuffle(mask, value, emu::lane() - (emu::lane() % width >= delta ? delta : 0), site);
}

template <class T>
emu::Promoted<T> __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize, EMU_SITE) {
  delta %= warpSize;
  return emu::shuffle(mask, value, emu::lane() + (emu::lane() % width + delta < unsigned(width) ? delta : 0), site);
}

template <class T>
emu::Promoted<T> __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize, EMU_SITE) {
  const unsigned source = emu::lane() ^ (flip & (warpSize - 1));
  return emu::shuffle(mask, value, source <= (emu::lane() | (width - 1)) ? source : emu::lane(), site);
}

#define EMU_REDUCE(name, T, combined)                                             \
  inline T __reduce_##name##_sync(unsigned mask, T value, EMU_SITE) {             \
    return emu::reduce_warp(mask, value, [](T a, T b) { return combined; }, site); \
  }
EMU_REDUCE(add, int, a + b)
EMU_REDUCE(add, unsigned, a + b)
EMU_REDUCE(min, int, a < b ? a : b)
EMU_REDUCE(min, unsigned, a < b ? a : b)
EMU_REDUCE(max, int, a > b ? a : b)
EMU_REDUCE(max, unsigned, a > b ? a : b)
EMU_REDUCE(and, unsigned, a & b)
EMU_REDUCE(or, unsigned, a | b)
EMU_REDUCE(xor, unsigned, a ^ b)
#undef EMU_REDUCE
