// How a warp holds a matrix in its lanes' registers.
#pragma once

#include <stddef.h>

#include "../arithmetic.h"
#include "../core/core.h"

namespace {

using emu::Thread;
using emu::WARP;

u32 width_of(u32 format) {
  constexpr u32 WIDTHS[] = {16, 16, 32, 32, 64, 8, 8, 4, 4, 8, 8, 32};
  return WIDTHS[format];
}

// A matrix is cut into tiles of 8 rows, downwards first. In each, four lanes share a row, and each holds a run of it:
// a register's worth in a factor, and two elements in a sum. A fragment with registers to spare repeats itself.
template <class Visit>
void for_each_element(const Fragment& fragment, u32 lane, Visit visit) {
  const u32 width = width_of(fragment.format), in_a_word = width < 32 ? 32 / width : 1;
  const u32 run = fragment.is_sum ? 2 : in_a_word;
  // An H100 keeps a sum of 8 rows and 32 columns transposed.
  const bool is_turned = fragment.is_sum && fragment.rows == 8 && fragment.columns == 32;
  const u32 rows = is_turned ? fragment.columns : fragment.rows, columns = fragment.rows * fragment.columns / rows;
  u32 top = 0, left = 0, word = 0, shift = 0;
  while (word < fragment.registers) {
    for (u32 at = 0; at < run; ++at) {
      const u32 row = top + lane / 4, column = left + lane % 4 * run + at;
      visit(is_turned ? column : row, is_turned ? row : column, fragment.words[word], shift);
      if ((shift += width) >= 32) shift = 0, ++word;
    }
    if ((top += 8) == rows) top = 0, left = left + 4 * run == columns ? 0 : left + 4 * run;
  }
}

f64 decoded(u64 bits, u32 format) {
  switch (format) {
    case F64: return __builtin_bit_cast(f64, bits);
    case F32: return __builtin_bit_cast(f32, u32(bits));
    case S4: return s8(bits << 4) >> 4;
    case U4: return bits & 15;
    case S8: return s8(bits);
    case U8: return u8(bits);
    case S32: return s32(bits);
    default: return arithmetic_widen(bits, format, 0);
  }
}

// Tensor cores truncate a float32 sum.
u64 encoded(f64 value, u32 format, bool saturates) {
  if (format == F64) return __builtin_bit_cast(u64, value);
  if (format != S32) return arithmetic_narrow(value, format, format == F32 ? RZ : RN);
  return u32(s64(!saturates ? value : value > INT32_MAX ? INT32_MAX : value < INT32_MIN ? INT32_MIN : value));
}

// Where each lane's elements are in a matrix, which is kept with the given strides. Kernels repeat one shape.
struct Layout {
  Fragment of;
  u32 count;
  u16 places[WARP][128];

  void fit(const Fragment& fragment, u32 row_stride, u32 column_stride) {
    if (!memcmp(&of, &fragment, offsetof(Fragment, registers) + sizeof of.registers)) return;
    of = fragment;
    for (u32 lane = 0; lane < WARP; ++lane) {
      count = 0;
      for_each_element(fragment, lane, [&](u32 row, u32 column, u64, u32) {
        places[lane][count++] = row * row_stride + column * column_stride;
      });
    }
  }

  void gather(const u64* words, u32 lane, f64* matrix) const {
    const u32 width = width_of(of.format);
    if (of.format == F64) {
      for (u32 at = 0; at < count; ++at) memcpy(matrix + places[lane][at], words + at, sizeof(f64));
    } else {
      for (u32 at = 0; at < count; ++at)
        matrix[places[lane][at]] = decoded(words[at * width / 32] >> at * width % 32, of.format);
    }
  }

  void scatter(u64* words, u32 lane, const f64* matrix, bool saturates) const {
    const u32 width = of.format == F64 ? 32 : width_of(of.format);
    for (u32 at = 0; at < count; ++at) {
      words[at * width / 32] |= encoded(matrix[places[lane][at]], of.format, saturates) << at * width % 32;
    }
  }
};

}  // namespace
