// Floats narrower than the host's, and the directed roundings.
#include <fenv.h>
#include <string.h>

#include "../arithmetic.h"

namespace {

struct Format {
  int exponent_bits, fraction_bits;
  u32 largest, infinity, nan;

  int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  u32 sign() const { return 1u << (exponent_bits + fraction_bits); }
  // tf32 stands in a float's upper bits.
  int padding() const { return fraction_bits == 10 && exponent_bits == 8 ? 13 : 0; }
};

constexpr Format FORMATS[] = {
    {5, 10, 0x7bff, 0x7c00, 0x7fff},
    {8, 7, 0x7f7f, 0x7f80, 0x7fff},
    {8, 10, 0x3fbff, 0x3fc00, 0x3ffff},
    {8, 23, 0x7f7fffff, 0x7f800000, 0x7fffffff},
    {},
    {4, 3, 0x7e, 0, 0x7f},
    {5, 2, 0x7b, 0x7c, 0x7f},
};

u64 bits_of(f64 value) { return __builtin_bit_cast(u64, value); }
f64 power_of_two(int exponent) { return __builtin_bit_cast(f64, u64(1023 + exponent) << 52); }

// `rounded` lies `error` below the exact value.
f64 made_odd(f64 rounded, f64 error) {
  if (!(error > 0 || error < 0) || bits_of(rounded) & 1) return rounded;
  return __builtin_bit_cast(f64, bits_of(rounded) + ((error > 0) == (rounded > 0) ? 1 : -1));
}

template <class T>
T directed(u32 operation, u32 rounding, volatile T a, volatile T b, volatile T c) {
  constexpr int MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  constexpr bool IS_F32 = sizeof(T) == sizeof(f32);
  fesetround(MODES[rounding]);
  volatile T result = operation == ADD   ? a + b
                      : operation == SUB ? a - b
                      : operation == MUL ? a * b
                      : operation == DIV ? a / b
                      : operation == FMA ? (IS_F32 ? __builtin_fmaf(a, b, c) : __builtin_fma(a, b, c))
                                         : (IS_F32 ? __builtin_sqrtf(a) : __builtin_sqrt(a));
  fesetround(FE_TONEAREST);
  return result;
}

}  // namespace

f64 arithmetic_widen(u32 bits, u32 index, u32 flags) {
  const Format& format = FORMATS[index];
  bits >>= format.padding();
  const u32 magnitude = bits & (format.sign() - 1), exponent = magnitude >> format.fraction_bits;
  const u32 fraction = magnitude & ((1u << format.fraction_bits) - 1);
  const u32 whole = exponent ? fraction | 1u << format.fraction_bits : flags & FTZ ? 0 : fraction;
  f64 value = whole * power_of_two(format.least_exponent() + int(exponent ? exponent - 1 : 0) - format.fraction_bits);
  if (magnitude > format.largest) {
    const u64 payload = fraction ? u64(fraction) << (52 - format.fraction_bits) | 1ull << 51 : 0;
    value = __builtin_bit_cast(f64, bits_of(__builtin_inf()) | payload);
  }
  return bits & format.sign() ? -value : value;
}

u32 arithmetic_narrow(f64 value, u32 index, u32 flags) {
  const Format& format = FORMATS[index];
  if (flags & SAT) value = value > 0 ? value < 1 ? value : 1 : 0;
  const bool is_negative = __builtin_signbit(value);
  if (value != value) {
    const u32 payload = (bits_of(value) | 1ull << 51) << 12 >> (64 - format.fraction_bits);
    return flags & KEEP_NAN ? (is_negative ? format.sign() : 0) | format.infinity | payload
                            : format.nan << format.padding();
  }
  if (flags & RELU && is_negative) return 0;
  const u32 rounding = flags & ROUNDING_MASK;
  const bool is_outward = rounding == (is_negative ? RM : RP), is_nearest = rounding == RN;

  int exponent = int(bits_of(value) >> 52 & 0x7ff) - 1023;
  u64 magnitude = ~0u;
  if (exponent <= 1 - format.least_exponent() + 1) {
    if (exponent < format.least_exponent()) exponent = format.least_exponent();
    const f64 steps = __builtin_fabs(value) * power_of_two(format.fraction_bits - exponent), rest = steps - u32(steps);
    magnitude = (u64(exponent - format.least_exponent()) << format.fraction_bits) + u32(steps);
    magnitude += is_nearest ? rest > 0.5 || (rest == 0.5 && u32(steps) & 1) : is_outward && rest > 0;
  }
  if (magnitude > format.largest) {
    const bool overflows = is_nearest || is_outward || __builtin_isinf(value);
    magnitude = overflows && !(flags & SATFINITE) ? format.infinity : format.largest;
  }
  if (flags & FTZ && !(magnitude >> format.fraction_bits)) magnitude = 0;
  return (magnitude | (is_negative ? format.sign() : 0)) << format.padding();
}

// The product is exact, since its factors are narrow.
f64 arithmetic_odd_fma(f64 a, f64 b, f64 c) {
  const f64 product = a * b, sum = product + c, from_c = sum - product;
  return made_odd(sum, (product - (sum - from_c)) + (c - from_c));
}

f64 arithmetic_odd_integer(s128 value) { return made_odd(f64(value), f64(value - s128(f64(value)))); }

f32 arithmetic_f32(u32 operation, u32 rounding, f32 a, f32 b, f32 c) { return directed(operation, rounding, a, b, c); }
f64 arithmetic_f64(u32 operation, u32 rounding, f64 a, f64 b, f64 c) { return directed(operation, rounding, a, b, c); }
