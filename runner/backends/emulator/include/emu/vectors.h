// Vector types, with CUDA's alignments.
#pragma once

#include "core.h"

#define EMU_VECTORS_BUT_3(name, T)                                                       \
  struct name##1 { T x; };                                                               \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                     \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };          \
  constexpr name##1 make_##name##1(T x) { return {x}; }                                  \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                          \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                  \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

#define EMU_VECTORS(name, T)    \
  struct name##3 { T x, y, z; }; \
  EMU_VECTORS_BUT_3(name, T)

EMU_VECTORS(char, signed char)
EMU_VECTORS(uchar, unsigned char)
EMU_VECTORS(short, short)
EMU_VECTORS(ushort, unsigned short)
EMU_VECTORS(int, int)
EMU_VECTORS_BUT_3(uint, unsigned)
EMU_VECTORS(long, long)
EMU_VECTORS(ulong, unsigned long)
EMU_VECTORS(longlong, long long)
EMU_VECTORS(ulonglong, unsigned long long)
EMU_VECTORS(float, float)
EMU_VECTORS(double, double)

#undef EMU_VECTORS
#undef EMU_VECTORS_BUT_3
