// Tensor cores: matrices that a warp holds in its lanes' registers.
#include "fragments.h"

namespace {

struct Product {
  Fragment *a, *b, *c, *d;
  bool saturates;
};

void multiply(Thread* lanes, u32) {
  constexpr u32 PITCH = 64, RUN = 8;
  static f64 a[32 * PITCH], b[64 * PITCH], c[32 * PITCH];
  static Layout in_a, in_b, in_c, in_d;
  const auto of = [&](u32 lane) -> const Product& { return *reinterpret_cast<Product*>(lanes[lane].value); };
  in_a.fit(*of(0).a, PITCH, 1), in_b.fit(*of(0).b, 1, PITCH), in_c.fit(*of(0).c, PITCH, 1),
      in_d.fit(*of(0).d, PITCH, 1);
  for (u32 lane = 0; lane < WARP; ++lane) {
    const Product& own = of(lane);
    in_a.gather(own.a->words, lane, a), in_b.gather(own.b->words, lane, b), in_c.gather(own.c->words, lane, c);
  }
  for (u32 row = 0; row < in_c.of.rows; ++row) {
    for (u32 first = 0; first < in_c.of.columns; first += RUN) {
      f64* sums = c + row * PITCH + first;
      for (u32 k = 0; k < in_a.of.columns; ++k) {
        for (u32 at = 0; at < RUN; ++at)
          sums[at] = __builtin_fma(a[row * PITCH + k], b[k * PITCH + first + at], sums[at]);
      }
    }
  }
  for (u32 lane = 0; lane < WARP; ++lane) in_d.scatter(of(lane).d->words, lane, c, of(lane).saturates);
}

void only_meet(Thread*, u32) {}

u32 lane_now() { return emu_special(THREAD_RANK) % WARP; }

// An H100 moves 16-bit factors in shared memory by rows of 16 bytes, and all else by pairs or words.
void check_placement(u32 access, const Fragment& fragment, u64 address, u32 stride_bytes) {
  const u32 bytes = width_of(fragment.format) / 8;
  const Site site = emu::site_of(access);
  const bool by_rows = (access & SPACE_MASK) == SHARED && bytes == 2 && !fragment.is_sum;
  const u32 enforced = by_rows ? 16 : fragment.is_sum ? 2 * bytes : emu::larger(bytes, 4u);
  const char* start = "misaligned address: a fragment's matrix must start at a multiple of 32 bytes";
  const char* stride = "a fragment's stride must be a multiple of 16 bytes";
  if (address % enforced) emu_trap(site, start);
  if (stride_bytes % enforced) emu_misuse(site, stride);
  if (address % 16) emu_forgive(site, strchr(start, ':') + 2);
  if (stride_bytes % 16) emu_forgive(site, stride);
}

struct Rows {
  u64* words;
  u32 count, transposes, stores;
  u16 row[8];
};

// Lane 8m + r has row r of matrix m.
void exchange_rows(Thread* lanes, u32) {
  const auto of = [&](u32 lane) -> Rows& { return *reinterpret_cast<Rows*>(lanes[lane].value); };
  for (u32 lane = 0; lane < WARP; ++lane) {
    const Rows& own = of(lane);
    for (u32 matrix = 0; matrix < own.count; ++matrix) {
      for (u32 half = 0; half < 2; ++half) {
        const u32 row = lane / 4, column = lane % 4 * 2 + half;
        u16& element = own.transposes ? of(8 * matrix + column).row[row] : of(8 * matrix + row).row[column];
        if (own.stores)
          element = own.words[matrix] >> 16 * half;
        else
          own.words[matrix] |= u32(element) << 16 * half;
      }
    }
  }
}

}  // namespace

void arithmetic_mma(Site site, Fragment* a, Fragment* b, Fragment* c, Fragment* d, u32 saturates) {
  Product product{a, b, c, d, bool(saturates)};
  emu_meet_whole_warp(site, multiply, &product);
}

void arithmetic_move_fragment(u32 access, Fragment* fragment, u64 address, u32 stride, u32 is_by_rows) {
  const Site site = emu::site_of(access);
  const u32 bytes = width_of(fragment->format) / 8, stores = (access & KIND_MASK) == WRITE;
  if (!stride) stride = is_by_rows ? fragment->columns : fragment->rows;
  check_placement(access, *fragment, address, stride * bytes);
  emu_meet_whole_warp(site, only_meet, nullptr);
  for_each_element(*fragment, lane_now(), [&](u64 row, u64 column, u64& word, u32 shift) {
    const u64 at = address + bytes * (is_by_rows ? row * stride + column : column * stride + row);
    u64 element = 0;
    if (stores) return emu_write(at, access | bytes, word >> shift, 0);
    memcpy(&element, emu_read(at, access | bytes), bytes);
    word |= element << shift;
  });
  emu_meet_whole_warp(site, only_meet, nullptr);
}

void arithmetic_move_8x8(u32 access, u64* words, u32 count, u64 row_address, u32 transposes) {
  const Site site = emu::site_of(access);
  const bool has_a_row = lane_now() < 8 * count;
  Rows rows{words, count, transposes, (access & KIND_MASK) == WRITE};
  emu_meet_whole_warp(site, only_meet, nullptr);
  if (has_a_row && !rows.stores) memcpy(rows.row, emu_read(row_address, access | 16), 16);
  emu_meet_whole_warp(site, exchange_rows, &rows);
  if (!rows.stores) return;
  u64 halves[2];
  memcpy(halves, rows.row, 16);
  if (has_a_row) emu_write(row_address, access | 16, halves[0], halves[1]);
  emu_meet_whole_warp(site, only_meet, nullptr);
}

u32 arithmetic_transpose_8x8(Site site, u32 word) {
  const u32 lane = lane_now();
  const auto element = [&](u32 half) {
    const u32 source = (lane % 4 * 2 + half) * 4 + lane / 8;
    return u32(emu_shuffle(site, ~0u, SHUFFLE_IDX, word, source, 31)) >> lane / 4 % 2 * 16 & 0xffff;
  };
  const u32 low = element(0);
  return low | element(1) << 16;
}
