// Reading a texture, with the fixed-point steps that an H100 shows.
#include <string.h>

#include "../arithmetic.h"

namespace {

enum AddressMode : u32 { CLAMP, BORDER, WRAP, MIRROR };
constexpr s64 OUTSIDE = -1, WHOLE = 256;

// As interface.py writes it.
struct Texture {
  char mark[8];
  u64 texels;
  u32 extents[3];
  AddressMode modes[3];
  u32 rank, channels, element_bytes;
  char kind;
  bool is_linear, has_normalized_coordinates, reads_fractions, is_fetched;
};

Texture texture_at(Site site, u64 handle) {
  Texture texture;
  for (u32 at = 0; at < sizeof texture; at += 8) {
    memcpy(reinterpret_cast<u8*>(&texture) + at, emu_read(handle + at, site << SITE_SHIFT | GLOBAL | 8), 8);
    if (strncmp(texture.mark, "texture", sizeof texture.mark)) emu_trap(site, "reads a texture that is none");
  }
  return texture;
}

f64 channel_at(Site site, const Texture& texture, s64 index, u32 channel) {
  if (index == OUTSIDE || channel >= texture.channels) return 0;
  const u32 bytes = texture.element_bytes, spare = 32 - 8 * bytes;
  const u64 address = texture.texels + (index * texture.channels + channel) * bytes;
  u32 bits = 0;
  memcpy(&bits, emu_read(address, site << SITE_SHIFT | GLOBAL | bytes), bytes);
  if (texture.kind == 'f') return bytes == 2 ? arithmetic_widen(bits, F16, 0) : __builtin_bit_cast(f32, bits);
  return texture.kind == 'i' ? f64(s32(bits << spare) >> spare) : f64(bits);
}

// A filter works in halves for halves, with ties away from zero, and in 16 bits for fractions.
f32 as_float(const Texture& texture, f64 value) {
  if (texture.kind == 'f' && texture.element_bytes == 4) return value;
  if (texture.kind == 'f') return arithmetic_widen(arithmetic_narrow(value * (1 + 0x1p-40), F16, RN), F16, 0);
  const bool is_signed = texture.kind == 'i';
  const f64 largest = ~0u >> (32 - 8 * texture.element_bytes) >> is_signed;
  const f64 steps = texture.is_linear ? 0xffff >> is_signed : largest;
  return __builtin_fmax(__builtin_floor(value * steps / largest + 0.5) / steps, -1);
}

s64 addressed(s64 index, s64 extent, AddressMode mode) {
  if (index >= 0 && index < extent) return index;
  if (mode == BORDER || mode == CLAMP) return mode == BORDER ? OUTSIDE : index < 0 ? 0 : extent - 1;
  const s64 folded = (index % (2 * extent) + 2 * extent) % (2 * extent);
  return folded < extent ? folded : mode == WRAP ? folded - extent : 2 * extent - 1 - folded;
}

// The two texels around a coordinate, and the weight of the second.
struct Span {
  s64 indices[2], weight;
};

// A normalized coordinate keeps 21 bits after its point, and more on a large texture.
f64 steps_of_a_coordinate(const Texture& texture) {
  const f64 longest = __builtin_fmax(texture.extents[0], __builtin_fmax(texture.extents[1], texture.extents[2]));
  return longest > 0x1p16 ? 0x1p23 : longest > (texture.rank == 3 ? 0x1p11 : 0x1p13) ? 0x1p22 : 0x1p21;
}

Span span_of(const Texture& texture, u32 dim, f32 coordinate) {
  const s64 extent = texture.extents[dim];
  f64 position = coordinate == coordinate ? __builtin_fmax(__builtin_fmin(coordinate, 0x1p30), -0x1p30) : 0;
  if (texture.has_normalized_coordinates) {
    position = __builtin_floor(position * steps_of_a_coordinate(texture)) / steps_of_a_coordinate(texture) * extent;
  }
  if (texture.modes[dim] == CLAMP) position = __builtin_fmax(__builtin_fmin(position, extent - 0.5), 0.5);
  const s64 steps = __builtin_floor(texture.is_linear ? (position - 0.5) * WHOLE + 0.5 : position * WHOLE);
  const s64 first = steps >> 8;
  return {{addressed(first, extent, texture.modes[dim]), addressed(first + 1, extent, texture.modes[dim])},
          texture.is_linear ? steps & (WHOLE - 1) : 0};
}

// The whole is split along z, then x, then y, and each part is rounded to 256ths.
s64 weight_of(const Span* spans, u32 corner) {
  const auto part = [](s64 whole, s64 share, bool is_rounded_part) {
    const s64 rounded = (whole * share + WHOLE / 2) / WHOLE;
    return is_rounded_part ? rounded : whole - rounded;
  };
  const bool x = corner & 1, y = corner & 2, z = corner & 4;
  const s64 column = part(part(WHOLE, spans[2].weight, z), spans[0].weight, x);
  return part(column, x ? spans[1].weight : WHOLE - spans[1].weight, x == y);
}

f64 sampled(Site site, const Texture& texture, const Span* spans, u32 channel) {
  f64 sum = -0.0;
  for (u32 corner = 0; corner < 1u << texture.rank; ++corner) {
    s64 index = 0;
    for (u32 dim = texture.rank; dim--;) {
      const s64 along = spans[dim].indices[corner >> dim & 1];
      index = index == OUTSIDE || along == OUTSIDE ? OUTSIDE : index * texture.extents[dim] + along;
    }
    if (const s64 weight = weight_of(spans, corner)) sum += weight * channel_at(site, texture, index, channel);
  }
  return sum / WHOLE;
}

}  // namespace

void arithmetic_texture(Site site, u64 handle, u32 rank, const u32* coordinates, u32 fetches, u32* texel) {
  const Texture texture = texture_at(site, handle);
  if (rank != texture.rank) emu_misuse(site, "reads a texture with another number of dims than its buffer has");
  if (fetches != texture.is_fetched) {
    emu_misuse(site, fetches ? "fetches from a texture that lacks 'fetch: true'" : "samples a texture that is fetched");
  }
  Span spans[3] = {{{addressed(s32(coordinates[0]), texture.extents[0], BORDER)}}};
  for (u32 dim = 0; dim < rank && !fetches; ++dim)
    spans[dim] = span_of(texture, dim, __builtin_bit_cast(f32, coordinates[dim]));
  for (u32 channel = 0; channel < 4; ++channel) {
    const f64 value = sampled(site, texture, spans, channel);
    const bool is_float = texture.kind == 'f' || texture.reads_fractions;
    texel[channel] = is_float ? __builtin_bit_cast(u32, as_float(texture, value)) : s64(value);
  }
}
