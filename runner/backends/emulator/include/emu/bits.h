// Integer intrinsics, reinterpreting casts, and loads and stores with cache hints.
#pragma once

#include <time.h>

#include <type_traits>

#include "core.h"

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed |= (x >> bit & 1) << (63 - bit);
  return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

inline int __mulhi(int a, int b) { return int64_t(a) * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128(a) * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return __uint128_t(a) * b >> 64; }
inline int __mul24(int a, int b) { return (a * 256 >> 8) * (b * 256 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __hadd(int a, int b) { return (int64_t(a) + b) >> 1; }
inline int __rhadd(int a, int b) { return (int64_t(a) + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return (uint64_t(a) + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return (uint64_t(a) + b + 1) >> 1; }
inline unsigned __sad(int a, int b, unsigned sum) { return sum + (a > b ? a - b : b - a); }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (a > b ? a - b : b - a); }

namespace emu {

inline uint64_t joined(unsigned low, unsigned high) { return uint64_t(high) << 32 | low; }

template <class To, class From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

// Applies `each` to the bytes or halves of two words, as the SIMD video instructions do.
template <class Part, class Each>
unsigned by_parts(unsigned a, unsigned b, Each each) {
  unsigned packed = 0;
  for (unsigned at = 0; at < 32; at += 8 * sizeof(Part)) {
    packed |= unsigned(std::make_unsigned_t<Part>(each(Part(a >> at), Part(b >> at)))) << at;
  }
  return packed;
}

template <class Byte, class Word>
Word dot4(Word a, Word b, Word sum) {
  for (int at = 0; at < 32; at += 8) sum += Byte(a >> at) * Byte(b >> at);
  return sum;
}

template <class T>
struct Given { using type = T; };

}  // namespace emu

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
  return emu::joined(low, high) << by % 32 >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return emu::joined(low, high) >> by % 32; }
inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) {
  return by < 32 ? __funnelshift_l(low, high, by) : low;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) {
  return by < 32 ? __funnelshift_r(low, high, by) : high;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned picked = 0;
  for (int i = 0; i < 4; ++i) picked |= (emu::joined(low, high) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return picked;
}

inline int __dp4a(int a, int b, int sum) { return emu::dot4<int8_t>(a, b, sum); }
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) { return emu::dot4<uint8_t>(a, b, sum); }

#define EMU_SIMD(name, Byte, Half, result)                                 \
  inline unsigned name##4(unsigned x, unsigned y) {                        \
    return emu::by_parts<Byte>(x, y, [](int a, int b) { return result; }); \
  }                                                                        \
  inline unsigned name##2(unsigned x, unsigned y) {                        \
    return emu::by_parts<Half>(x, y, [](int a, int b) { return result; }); \
  }
EMU_SIMD(__vadd, uint8_t, uint16_t, a + b)
EMU_SIMD(__vsub, uint8_t, uint16_t, a - b)
EMU_SIMD(__vminu, uint8_t, uint16_t, a < b ? a : b)
EMU_SIMD(__vmaxu, uint8_t, uint16_t, a > b ? a : b)
EMU_SIMD(__vmins, int8_t, int16_t, a < b ? a : b)
EMU_SIMD(__vmaxs, int8_t, int16_t, a > b ? a : b)
EMU_SIMD(__vabsdiffu, uint8_t, uint16_t, a > b ? a - b : b - a)
EMU_SIMD(__vcmpeq, uint8_t, uint16_t, -(a == b))
EMU_SIMD(__vcmpne, uint8_t, uint16_t, -(a != b))
#undef EMU_SIMD

inline int __float_as_int(float x) { return emu::bit_cast<int>(x); }
inline unsigned __float_as_uint(float x) { return emu::bit_cast<unsigned>(x); }
inline float __int_as_float(int x) { return emu::bit_cast<float>(x); }
inline float __uint_as_float(unsigned x) { return emu::bit_cast<float>(x); }
inline long long __double_as_longlong(double x) { return emu::bit_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return emu::bit_cast<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return int(__double_as_longlong(x)); }
inline double __hiloint2double(int high, int low) { return emu::bit_cast<double>(emu::joined(low, high)); }

#define EMU_LOAD(name) template <class T> T name(const T* address) { return *address; }
#define EMU_STORE(name)                                       \
  template <class T>                                          \
  void name(T* address, typename emu::Given<T>::type value) { \
    *address = value;                                         \
  }
EMU_LOAD(__ldg) EMU_LOAD(__ldca) EMU_LOAD(__ldcg) EMU_LOAD(__ldcs) EMU_LOAD(__ldlu) EMU_LOAD(__ldcv)
EMU_STORE(__stwb) EMU_STORE(__stcg) EMU_STORE(__stcs) EMU_STORE(__stwt)
#undef EMU_LOAD
#undef EMU_STORE

inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

#ifndef __clang__
#define __builtin_assume(condition) ((void)0)
#endif
