// wgmma: products whose factors lie in shared memory.
//
// One is computed at once. To the watch it reads its factors then, and again when it is waited for.
#include "fragments.h"

namespace {

constexpr u32 PIECE = 16, DEPTH_BYTES = 32, WARP_ROWS = 16, MOST_COLUMNS = 256, WARPS_IN_A_GROUP = 4;

struct Described {
  u32 start, leading, stride, phase, line;

  explicit Described(u64 bits)
      : start((bits & 0x3fff) * PIECE),
        leading((bits >> 16 & 0x3fff) * PIECE),
        stride((bits >> 32 & 0x3fff) * PIECE),
        phase(bits >> 49 & 7),
        line(bits >> 62 ? 256 >> (bits >> 62) : PIECE) {}

  // Lines are swizzled in groups of 8. `along` is in bytes.
  u32 offset_of(u32 down, u32 along, bool is_turned) const {
    const bool is_swapped = is_turned && line == PIECE;
    const u32 plain = start + down / 8 * (is_swapped ? leading : stride) + down % 8 * line +
                      along / line * (is_swapped ? stride : leading) + along % line;
    return plain ^ (((plain >> 7) - phase) * PIECE & (line - PIECE));
  }
};

// Rows `first` to `first + count` of the factor, which has k along its rows, go to `matrix` with the given strides.
void gather(Site site, const Factor& factor, u32 first, u32 count, f64* matrix, u32 row_stride, u32 k_stride) {
  const Described described(factor.descriptor);
  const u32 slot = emu_slot_at(described.start), bytes = width_of(factor.format) / 8;
  const auto read = [&](u32 down, u32 along, f64* to, u32 stride) {
    const u32 address = (slot << SLOT_SHIFT) + described.offset_of(down, along, factor.is_turned);
    const u8* piece = static_cast<u8*>(emu_read(address, site << SITE_SHIFT | SHARED | PIECE));
    emu_read_until_waited(site, address);
    for (u32 at = 0; at < PIECE; at += bytes, to += stride) {
      u32 element = 0;
      memcpy(&element, piece + at, bytes);
      *to = decoded(element, factor.format);
    }
  };
  for (u32 row = 0; row < count; row += factor.is_turned ? PIECE / bytes : 1) {
    for (u32 k = 0; k < DEPTH_BYTES / bytes; k += factor.is_turned ? 1 : PIECE / bytes) {
      f64* to = matrix + row * row_stride + k * k_stride;
      if (factor.is_turned) read(k, (first + row) * bytes, to, row_stride);
      if (!factor.is_turned) read(first + row, k * bytes, to, k_stride);
    }
  }
}

struct GroupProduct {
  Site site;
  Fragment* held;
  Factor *a, *b;
  Fragment* sum;
  bool adds, saturates;
};

void multiply_described(Thread* lanes, u32) {
  static f64 a[WARP_ROWS * DEPTH_BYTES], b[DEPTH_BYTES * MOST_COLUMNS], c[WARP_ROWS * MOST_COLUMNS];
  static Layout in_a, in_c;
  const auto of = [&](u32 lane) -> const GroupProduct& { return *reinterpret_cast<GroupProduct*>(lanes[lane].value); };
  const GroupProduct& product = of(0);
  emu_count_product(product.site);
  const u32 columns = product.sum->columns, depth = DEPTH_BYTES * 8 / width_of(product.a->format);
  const u32 first_row = lanes->rank / WARP % WARPS_IN_A_GROUP * WARP_ROWS;
  if (product.held) {
    in_a.fit(*product.held, DEPTH_BYTES, 1);
    for (u32 lane = 0; lane < WARP; ++lane) in_a.gather(of(lane).held->words, lane, a);
  } else {
    gather(product.site, *product.a, first_row, WARP_ROWS, a, DEPTH_BYTES, 1);
  }
  gather(product.site, *product.b, 0, columns, b, 1, MOST_COLUMNS);
  in_c.fit(*product.sum, MOST_COLUMNS, 1);
  for (u32 lane = 0; product.adds && lane < WARP; ++lane) in_c.gather(of(lane).sum->words, lane, c);
  for (u32 row = 0; row < WARP_ROWS; ++row) {
    f64* sums = c + row * MOST_COLUMNS;
    if (!product.adds) memset(sums, 0, columns * sizeof(f64));
    for (u32 k = 0; k < depth; ++k) {
      const f64 from_a = a[row * DEPTH_BYTES + k] * product.a->sign * product.b->sign;
      for (u32 run = 0; run < columns; run += 8) {
        for (u32 at = run; at < run + 8; ++at) sums[at] += from_a * b[k * MOST_COLUMNS + at];
      }
    }
  }
  for (u32 lane = 0; lane < WARP; ++lane) {
    memset(of(lane).sum->words, 0, product.sum->registers * sizeof(u64));
    in_c.scatter(of(lane).sum->words, lane, c, product.saturates);
  }
}

}  // namespace

void arithmetic_wgmma(Site site, Fragment* held, Factor* a, Factor* b, Fragment* sum, u32 adds, u32 saturates) {
  GroupProduct product{site, held, a, b, sum, bool(adds), bool(saturates)};
  emu_meet_whole_warp(site, multiply_described, &product);
}

void arithmetic_wgmma_commit(Site site) {
  emu_meet_whole_warp(site, [](Thread*, u32) { emu_commit_reads(); }, nullptr);
}

void arithmetic_wgmma_wait(Site site, u32 pending_groups) {
  emu_meet_whole_warp(
      site, [](Thread* lanes, u32) { emu_wait_for_reads(*reinterpret_cast<u32*>(lanes->value)); }, &pending_groups);
}
