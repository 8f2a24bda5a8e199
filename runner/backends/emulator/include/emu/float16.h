// Both 16-bit floats. Each operation is computed in double and rounded once, to nearest even.
#pragma once

#include <cuda_runtime.h>

namespace emu {

template <int FRACTION_BITS>
struct Format16 {
  static constexpr int MAX_EXPONENT = (1 << (14 - FRACTION_BITS)) - 1, MIN_EXPONENT = 1 - MAX_EXPONENT;
  static constexpr unsigned SIGN = 0x8000, ONE = 1u << FRACTION_BITS, INFINITE = SIGN - ONE;

  static unsigned short encode(double value) {
    if (value != value) return 0x7fff;
    const unsigned sign = signbit(value) ? SIGN : 0;
    const int exponent = value == 0 ? MIN_EXPONENT : max(ilogb(value), MIN_EXPONENT);
    if (exponent > MAX_EXPONENT) return sign | INFINITE;
    // The significand's leading one, and any carry from rounding it, add to the exponent's field.
    const unsigned significand = unsigned(rint(ldexp(fabs(value), FRACTION_BITS - exponent)));
    return sign | ((exponent - MIN_EXPONENT) * ONE + significand);
  }

  static float decode(unsigned short bits) {
    const unsigned field = (bits & INFINITE) / ONE, fraction = bits % ONE;
    const float size = (bits & INFINITE) == INFINITE ? (fraction ? NAN : INFINITY)
                       : field == 0 ? ldexpf(fraction, MIN_EXPONENT - FRACTION_BITS)
                                    : ldexpf(ONE + fraction, int(field) - MAX_EXPONENT - FRACTION_BITS);
    return bits & SIGN ? -size : size;
  }
};

}  // namespace emu

#define EMU_ARITHMETIC16(T, T2, op, name)                                         \
  inline T operator op(T a, T b) { return T(double(float(a)) op float(b)); }      \
  inline T2 operator op(T2 a, T2 b) { return {a.x op b.x, a.y op b.y}; }          \
  inline T& operator op##=(T& a, T b) { return a = a op b; }                      \
  inline T2& operator op##=(T2& a, T2 b) { return a = a op b; }                   \
  inline T __h##name(T a, T b) { return a op b; }                                 \
  inline T __h##name##_rn(T a, T b) { return a op b; }                            \
  inline T2 __h##name##2(T2 a, T2 b) { return a op b; }

#define EMU_COMPARISON16(T, op, name)                                 \
  inline bool operator op(T a, T b) { return float(a) op float(b); }  \
  inline bool __h##name(T a, T b) { return a op b; }

#define EMU_FUNCTION16(T, T2, one, two, result)                   \
  inline T one(T value) { const double x = float(value); return T(result); } \
  inline T2 two(T2 pair) { return {one(pair.x), one(pair.y)}; }

// `word` is the type's part in the names of conversions, as in __float2half.
#define EMU_FLOAT16(T, T2, word, FRACTION_BITS)                                                        \
  struct T {                                                                                           \
    unsigned short bits;                                                                               \
    T() = default;                                                                                     \
    template <class Number, class = std::enable_if_t<std::is_arithmetic<Number>::value>>               \
    T(Number value) : bits(emu::Format16<FRACTION_BITS>::encode(double(value))) {}                     \
    operator float() const { return emu::Format16<FRACTION_BITS>::decode(bits); }                      \
  };                                                                                                   \
  struct alignas(4) T2 {                                                                               \
    T x, y;                                                                                            \
    T2() = default;                                                                                    \
    T2(T x, T y) : x(x), y(y) {}                                                                       \
  };                                                                                                   \
  EMU_ARITHMETIC16(T, T2, +, add) EMU_ARITHMETIC16(T, T2, -, sub)                                      \
  EMU_ARITHMETIC16(T, T2, *, mul) EMU_ARITHMETIC16(T, T2, /, div)                                      \
  EMU_COMPARISON16(T, ==, eq) EMU_COMPARISON16(T, !=, ne) EMU_COMPARISON16(T, <, lt)                   \
  EMU_COMPARISON16(T, <=, le) EMU_COMPARISON16(T, >, gt) EMU_COMPARISON16(T, >=, ge)                   \
  EMU_FUNCTION16(T, T2, __hneg, __hneg2, -x) EMU_FUNCTION16(T, T2, __habs, __habs2, fabs(x))           \
  EMU_FUNCTION16(T, T2, hsqrt, h2sqrt, sqrt(x)) EMU_FUNCTION16(T, T2, hrsqrt, h2rsqrt, rsqrt(x))       \
  EMU_FUNCTION16(T, T2, hrcp, h2rcp, 1 / x) EMU_FUNCTION16(T, T2, htanh, h2tanh, tanh(x))              \
  EMU_FUNCTION16(T, T2, hexp, h2exp, exp(x)) EMU_FUNCTION16(T, T2, hexp2, h2exp2, exp2(x))             \
  EMU_FUNCTION16(T, T2, hlog, h2log, log(x)) EMU_FUNCTION16(T, T2, hlog2, h2log2, log2(x))             \
  EMU_FUNCTION16(T, T2, hsin, h2sin, sin(x)) EMU_FUNCTION16(T, T2, hcos, h2cos, cos(x))                \
  EMU_FUNCTION16(T, T2, hfloor, h2floor, floor(x)) EMU_FUNCTION16(T, T2, hceil, h2ceil, ceil(x))       \
  EMU_FUNCTION16(T, T2, hrint, h2rint, rint(x)) EMU_FUNCTION16(T, T2, htrunc, h2trunc, trunc(x))       \
  inline T operator-(T a) { return __hneg(a); }                                                        \
  inline T2 operator-(T2 a) { return __hneg2(a); }                                                     \
  inline T2 __h2div(T2 a, T2 b) { return a / b; }                                                      \
  inline T __hfma(T a, T b, T c) { return T(double(float(a)) * float(b) + float(c)); }                 \
  inline T2 __hfma2(T2 a, T2 b, T2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }       \
  inline T __hmin(T a, T b) { return T(fminf(a, b)); }                                                 \
  inline T __hmax(T a, T b) { return T(fmaxf(a, b)); }                                                 \
  inline T2 __hmin2(T2 a, T2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }                       \
  inline T2 __hmax2(T2 a, T2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }                       \
  inline bool __hisnan(T a) { return a != a; }                                                         \
  inline int __hisinf(T a) { return (float(a) == INFINITY) - (float(a) == -INFINITY); }                \
  inline T __float2##word(float x) { return T(x); }                                                    \
  inline T __float2##word##_rn(float x) { return T(x); }                                               \
  inline T __double2##word(double x) { return T(x); }                                                  \
  inline T __int2##word##_rn(int x) { return T(x); }                                                   \
  inline T __uint2##word##_rn(unsigned x) { return T(x); }                                             \
  inline float __##word##2float(T x) { return x; }                                                     \
  inline int __##word##2int_rn(T x) { return __float2int_rn(x); }                                      \
  inline int __##word##2int_rz(T x) { return __float2int_rz(x); }                                      \
  inline T2 make_##word##2(T x, T y) { return {x, y}; }                                                \
  inline T2 __halves2##word##2(T x, T y) { return {x, y}; }                                            \
  inline T2 __##word##2##word##2(T x) { return {x, x}; }                                               \
  inline T2 __float2##word##2_rn(float x) { return {x, x}; }                                           \
  inline T2 __floats2##word##2_rn(float x, float y) { return {x, y}; }                                 \
  inline T2 __float22##word##2_rn(float2 pair) { return {pair.x, pair.y}; }                            \
  inline float2 __##word##22float2(T2 pair) { return {pair.x, pair.y}; }                               \
  inline T __low2##word(T2 pair) { return pair.x; }                                                    \
  inline T __high2##word(T2 pair) { return pair.y; }                                                   \
  inline float __low2float(T2 pair) { return pair.x; }                                                 \
  inline float __high2float(T2 pair) { return pair.y; }                                                \
  inline T2 __lowhigh2highlow(T2 pair) { return {pair.y, pair.x}; }                                    \
  inline unsigned short __##word##_as_ushort(T x) { return x.bits; }                                   \
  inline short __##word##_as_short(T x) { return x.bits; }                                             \
  inline T __ushort_as_##word(unsigned short bits) { return emu::bit_cast<T>(bits); }                  \
  inline T __short_as_##word(short bits) { return emu::bit_cast<T>(bits); }                            \
  EMU_ATOMIC(atomicAdd, T, old + value)                                                                \
  EMU_ATOMIC(atomicAdd, T2, old + value)
