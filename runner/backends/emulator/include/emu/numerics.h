// The math functions that CUDA adds to C's. The fast intrinsics are computed at full precision.
#pragma once

#include <math.h>
#include <stdlib.h>

#include <limits>

#define EMU_MIN_MAX(Result, A, B)                                           \
  constexpr Result min(A a, B b) { return (Result)a < (Result)b ? a : b; }  \
  constexpr Result max(A a, B b) { return (Result)a > (Result)b ? a : b; }
#define EMU_MIN_MAX_OF_WIDTH(T)                   \
  EMU_MIN_MAX(T, T, T)                            \
  EMU_MIN_MAX(unsigned T, unsigned T, unsigned T) \
  EMU_MIN_MAX(unsigned T, T, unsigned T)          \
  EMU_MIN_MAX(unsigned T, unsigned T, T)
EMU_MIN_MAX_OF_WIDTH(int)
EMU_MIN_MAX_OF_WIDTH(long)
EMU_MIN_MAX_OF_WIDTH(long long)
#undef EMU_MIN_MAX_OF_WIDTH
#undef EMU_MIN_MAX

#define EMU_FLOAT_MIN_MAX(Result, A, B)                              \
  inline Result min(A a, B b) { return fmin(Result(a), Result(b)); } \
  inline Result max(A a, B b) { return fmax(Result(a), Result(b)); }
EMU_FLOAT_MIN_MAX(float, float, float)
EMU_FLOAT_MIN_MAX(double, double, double)
EMU_FLOAT_MIN_MAX(double, float, double)
EMU_FLOAT_MIN_MAX(double, double, float)
#undef EMU_FLOAT_MIN_MAX

inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

// Some C libraries declare these names and some do not, so they are redirected instead of declared.
#define rsqrt emu_rsqrt
#define rsqrtf emu_rsqrtf
#define sinpi emu_sinpi
#define sinpif emu_sinpif
#define cospi emu_cospi
#define cospif emu_cospif
#define __expf expf
#define __exp10f(x) powf(10.0f, x)
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf emu_sincosf

#define EMU_REAL(name, result)                    \
  inline double name(double x) { return result; } \
  inline float name##f(float x) { return name(double(x)); }
EMU_REAL(emu_rsqrt, 1 / sqrt(x))
EMU_REAL(rcbrt, 1 / cbrt(x))
EMU_REAL(emu_sinpi, x == floor(x) ? 0 : sin(M_PI * remainder(x, 2.0)))
EMU_REAL(emu_cospi, emu_sinpi(0.5 - fabs(remainder(x, 2.0))))
EMU_REAL(normcdf, erfc(-x * M_SQRT1_2) / 2)
#undef EMU_REAL

inline void emu_sincosf(float x, float* sine, float* cosine) { *sine = sinf(x), *cosine = cosf(x); }
inline void sincospi(double x, double* sine, double* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
inline void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x), *cosine = cospif(x); }
inline double rhypot(double x, double y) { return 1 / hypot(x, y); }
inline float rhypotf(float x, float y) { return rhypot(x, y); }
inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline float norm3df(float x, float y, float z) { return norm3d(x, y, z); }
inline double rnorm3d(double x, double y, double z) { return 1 / norm3d(x, y, z); }
inline float rnorm3df(float x, float y, float z) { return rnorm3d(x, y, z); }
inline float fdividef(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

#define EMU_ROUNDED_TO_NEAREST(letter, T)                   \
  inline T __##letter##add_rn(T a, T b) { return a + b; }   \
  inline T __##letter##sub_rn(T a, T b) { return a - b; }   \
  inline T __##letter##mul_rn(T a, T b) { return a * b; }   \
  inline T __##letter##div_rn(T a, T b) { return a / b; }   \
  inline T __##letter##rcp_rn(T x) { return 1 / x; }        \
  inline T __##letter##sqrt_rn(T x) { return sqrt(x); }
EMU_ROUNDED_TO_NEAREST(f, float)
EMU_ROUNDED_TO_NEAREST(d, double)
#undef EMU_ROUNDED_TO_NEAREST

namespace emu {

// A GPU saturates where C++ leaves the result undefined.
template <class Integer>
Integer saturated(double whole) {
  using Limits = std::numeric_limits<Integer>;
  if (whole != whole) return 0;
  return whole >= double(Limits::max())   ? Limits::max()
         : whole <= double(Limits::min()) ? Limits::min()
                                          : Integer(whole);
}

}  // namespace emu

#define EMU_CONVERSIONS(Real, name, Integer)                                                   \
  inline Integer __##Real##2##name##_rn(Real x) { return emu::saturated<Integer>(rint(x)); }   \
  inline Integer __##Real##2##name##_rz(Real x) { return emu::saturated<Integer>(trunc(x)); }  \
  inline Integer __##Real##2##name##_ru(Real x) { return emu::saturated<Integer>(ceil(x)); }   \
  inline Integer __##Real##2##name##_rd(Real x) { return emu::saturated<Integer>(floor(x)); }  \
  inline Real __##name##2##Real##_rn(Integer x) { return Real(x); }
#define EMU_CONVERSIONS_OF(Real)        \
  EMU_CONVERSIONS(Real, int, int)       \
  EMU_CONVERSIONS(Real, uint, unsigned) \
  EMU_CONVERSIONS(Real, ll, long long)  \
  EMU_CONVERSIONS(Real, ull, unsigned long long)
EMU_CONVERSIONS_OF(float)
EMU_CONVERSIONS_OF(double)
#undef EMU_CONVERSIONS_OF
#undef EMU_CONVERSIONS

inline float __double2float_rn(double x) { return float(x); }
