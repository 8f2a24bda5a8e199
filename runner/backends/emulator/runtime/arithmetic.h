// A GPU's arithmetic, for translated kernels. What is not inline is in arithmetic/, and linked only where it is called.
#pragma once

#include "kernel.h"

#define REINTERPRET(From, To, value) \
  (((union {                         \
     From from;                      \
     To to;                          \
   }){.from = (value)})              \
       .to)
#define f32_of(bits) REINTERPRET(u32, f32, bits)
#define f64_of(bits) REINTERPRET(u64, f64, bits)
#define bits_of_f32(value) REINTERPRET(f32, u32, value)
#define bits_of_f64(value) REINTERPRET(f64, u64, value)

enum { F16, BF16, TF32, F32, F64, E4M3, E5M2, S4, U4, S8, U8, S32 };
enum { RN, RZ, RM, RP, ROUNDING_MASK = 3, FTZ = 8, SAT = 16, RELU = 32, SATFINITE = 64, KEEP_NAN = 128 };
enum { ADD, SUB, MUL, FMA, DIV, SQRT };

// One operand of a product of matrices, of which each lane holds a part in `words`.
typedef struct {
  u32 format, rows, columns, is_sum, registers;
  u64* words;
} Fragment;

// A factor of a warpgroup's product. `is_turned` says that k goes down its rows in shared memory.
typedef struct {
  u32 format;
  s32 sign;
  u32 is_turned;
  u64 descriptor;
} Factor;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

f64 arithmetic_widen(u32 bits, u32 format, u32 flags);
u32 arithmetic_narrow(f64 value, u32 format, u32 flags);
// These two round to odd, so that narrowing what they give rounds only once.
f64 arithmetic_odd_fma(f64 a, f64 b, f64 c);
f64 arithmetic_odd_integer(s128 value);
f32 arithmetic_f32(u32 operation, u32 rounding, f32 a, f32 b, f32 c);
f64 arithmetic_f64(u32 operation, u32 rounding, f64 a, f64 b, f64 c);

// B is given transposed, with k along its columns as A has. The product is added to the sum in place.
void arithmetic_mma(Site site, Fragment* a, Fragment* b, Fragment* c, Fragment* d, u32 saturates);
// `access` says in which space, and whether it loads or stores. A stride of 0 is that of a packed matrix.
void arithmetic_move_fragment(u32 access, Fragment* fragment, u64 address, u32 stride, u32 is_by_rows);
void arithmetic_move_8x8(u32 access, u64* words, u32 count, u64 row_address, u32 transposes);
u32 arithmetic_transpose_8x8(Site site, u32 word);

// `held` is A if that is in registers, and otherwise null. The product replaces the sum, unless it `adds`.
void arithmetic_wgmma(Site site, Fragment* held, Factor* a, Factor* b, Fragment* sum, u32 adds, u32 saturates);
void arithmetic_wgmma_commit(Site site);
void arithmetic_wgmma_wait(Site site, u32 pending_groups);

// `texel` gets four channels. `coordinates` are the bits of floats, or for a fetch those of an index.
void arithmetic_texture(Site site, u64 handle, u32 rank, const u32* coordinates, u32 fetches, u32* texel);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#ifndef __cplusplus
INLINE f32 canonical(f32 x) { return x == x ? x : f32_of(0x7fffffff); }
INLINE f32 flushed(f32 x) { return __builtin_fabsf(x) < 0x1p-126f ? __builtin_copysignf(0, x) : x; }
INLINE f64 flushed_f64(f64 x) { return __builtin_fabs(x) < 0x1p-1022 ? __builtin_copysign(0, x) : x; }
INLINE f64 saturated(f64 x) { return x > 0 ? x < 1 ? x : 1 : 0; }
INLINE s128 clamped(s128 x, s128 low, s128 high) { return x < low ? low : x > high ? high : x; }

// A NaN gives way to a number, and -0 is below +0.
#define EXTREME(name, T, before, sign) \
  INLINE T name(T a, T b) { return a before b || b != b ? a : a == b && !__builtin_signbit(a) == sign ? a : b; }
EXTREME(min_f32, f32, <, 0)
EXTREME(max_f32, f32, >, 1)
EXTREME(min_f64, f64, <, 0)
EXTREME(max_f64, f64, >, 1)

// To nearest, with ties away from zero.
INLINE u32 tf32_of(u32 bits, int stays_finite) {
  const u32 rounded = (bits + (__builtin_isfinite(f32_of(bits)) ? 0x1000 : 0)) & ~0x1fff;
  return rounded - (stays_finite && !__builtin_isfinite(f32_of(rounded)) ? 0x2000 : 0);
}

static inline u64 reversed_bits(u64 x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  return __builtin_bswap64((x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f));
}

INLINE u64 low_bits(u32 count) { return count > 63 ? ~0ull : (1ull << count) - 1; }

// The approximate instructions err about as much as an H100's, though not in the same bits. ex2, rcp, sqrt and rsqrt of
// a float32 are within about one rounding there, and are exact here.

// In [-1, 1), by the magnitude alone. It is 0 at powers of two, where a GPU's tables have their knots.
INLINE f32 noise_at(f32 x) {
  const u32 bits = bits_of_f32(x) << 1, mixed = bits * 0x9e3779b1u;
  return bits << 8 ? (s32)((mixed ^ mixed >> 15) * 0x85ebca6bu) * 0x1p-31f : 0;
}

static inline f32 approximate_tanh(f32 x) {
  const f32 exact = __builtin_tanhf(x), fading = __builtin_fminf(100 * (1 - exact * exact), 100 * __builtin_fabsf(x));
  return exact * (1 + 7e-6f * (fading < 1 ? fading : 1) * noise_at(x));
}

static inline f32 approximate_lg2(f32 x) { return __builtin_log2(x) + 1e-7 * noise_at(x); }

// The argument is first turned into a float32 number of turns, which costs digits as it grows.
static inline f32 approximate_wave(f32 x, f64 (*wave)(f64)) {
  const f64 turn = 6.283185307179586, turns = f64_of(bits_of_f64(x * (f64)(f32)(1 / turn)) >> 29 << 29);
  const f64 value = wave(turns * turn) + 1.5e-7 * noise_at(x);
  return value > 1 ? 1 : value < -1 ? -1 : value;
}
f64 sin(f64), cos(f64);
#define approximate_sin(x) approximate_wave(x, sin)
#define approximate_cos(x) approximate_wave(x, cos)

// rcp and rsqrt of a float64 with .approx.ftz take and give only its upper word.
INLINE f64 upper_word(f64 x, u64 rounding) { return x != x ? x : f64_of((bits_of_f64(x) + rounding) >> 32 << 32); }

// `x` is extended to 64 bits as its type is.
INLINE u64 extracted(u64 x, u32 start, u32 length, int is_signed) {
  const u64 shifted = is_signed ? (u64)((s64)x >> (start > 63 ? 63 : start)) : start > 63 ? 0 : x >> start;
  const int is_negative = is_signed && length && shifted >> (length > 64 ? 63 : length - 1) & 1;
  return is_negative ? shifted | ~low_bits(length) : shifted & low_bits(length);
}

INLINE u64 inserted(u64 field, u64 x, u32 start, u32 length) {
  return start > 63 ? x : (x & ~(low_bits(length) << start)) | (field & low_bits(length)) << start;
}

INLINE u32 picked_byte(u64 bytes, u32 selector) {
  const u8 byte = bytes >> 8 * (selector & 7);
  return selector & 8 ? (u8)((s8)byte >> 7) : byte;
}

INLINE u32 permuted(u64 bytes, u32 selectors) {
  return picked_byte(bytes, selectors) | picked_byte(bytes, selectors >> 4) << 8 |
         picked_byte(bytes, selectors >> 8) << 16 | picked_byte(bytes, selectors >> 12) << 24;
}

static inline u32 nth_set_bit(u32 mask, u32 base, s32 offset) {
  if (!offset) return base < 32 && mask >> base & 1 ? base : ~0u;
  for (s32 step = offset > 0 ? 1 : -1; base < 32; base += step) {
    if (mask >> base & 1 && !(offset -= step)) return base;
  }
  return ~0u;
}
#endif
