// Reading a texture.
#include <string.h>

#include "../arithmetic.h"

namespace {

enum AddressMode : u32 { CLAMP, BORDER, WRAP, MIRROR };
constexpr s64 OUTSIDE = -1, WEIGHT_STEPS = 256;

// As descriptors.py writes it.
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

// The exact value of a channel. An integer that is not read as a fraction keeps its own.
f64 channel_at(Site site, const Texture& texture, s64 index, u32 channel) {
  if (index == OUTSIDE || channel >= texture.channels) return 0;
  const u32 bytes = texture.element_bytes, spare = 32 - 8 * bytes;
  const u64 address = texture.texels + (index * texture.channels + channel) * bytes;
  u32 bits = 0;
  memcpy(&bits, emu_read(address, site << SITE_SHIFT | GLOBAL | bytes), bytes);
  if (texture.kind == 'f') return bytes == 2 ? arithmetic_widen(bits, F16, 0) : __builtin_bit_cast(f32, bits);
  const f64 value = texture.kind == 'i' ? f64(s32(bits << spare) >> spare) : f64(bits);
  const f64 largest = ~0u >> spare >> (texture.kind == 'i');
  return !texture.reads_fractions ? value : value < -largest ? -1 : value / largest;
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

Span span_of(const Texture& texture, u32 dim, f32 coordinate) {
  const s64 extent = texture.extents[dim];
  f64 position = coordinate == coordinate ? coordinate : 0;
  position = __builtin_fmax(__builtin_fmin(position, 0x1p30), -0x1p30) * (texture.has_normalized_coordinates ? extent : 1);
  const s64 steps = __builtin_floor(texture.is_linear ? (position - 0.5) * WEIGHT_STEPS + 0.5 : position * WEIGHT_STEPS);
  const s64 first = steps >> 8;
  return {{addressed(first, extent, texture.modes[dim]), addressed(first + 1, extent, texture.modes[dim])},
          texture.is_linear ? steps & (WEIGHT_STEPS - 1) : 0};
}

f64 sampled(Site site, const Texture& texture, const Span* spans, u32 channel) {
  f64 sum = -0.0;
  for (u32 corner = 0; corner < 1u << texture.rank; ++corner) {
    f64 weight = 1;
    s64 index = 0;
    for (u32 dim = texture.rank; dim--;) {
      const u32 side = corner >> dim & 1;
      const s64 along = spans[dim].indices[side];
      weight *= f64(side ? spans[dim].weight : WEIGHT_STEPS - spans[dim].weight) / WEIGHT_STEPS;
      index = index == OUTSIDE || along == OUTSIDE ? OUTSIDE : index * texture.extents[dim] + along;
    }
    if (weight) sum += weight * channel_at(site, texture, index, channel);
  }
  return sum;
}

}  // namespace

void arithmetic_texture(Site site, u64 handle, u32 rank, const u32* coordinates, u32 fetches, u32* texel) {
  const Texture texture = texture_at(site, handle);
  if (rank != texture.rank) emu_misuse(site, "reads a texture with another number of dims than its buffer has");
  if (fetches != texture.is_fetched) {
    emu_misuse(site, fetches ? "fetches from a texture that lacks 'fetch: true'" : "samples a texture that is fetched");
  }
  Span spans[3] = {{{addressed(s32(coordinates[0]), texture.extents[0], BORDER)}}};
  for (u32 dim = 0; dim < rank && !fetches; ++dim) spans[dim] = span_of(texture, dim, __builtin_bit_cast(f32, coordinates[dim]));
  for (u32 channel = 0; channel < 4; ++channel) {
    const f64 value = sampled(site, texture, spans, channel);
    texel[channel] = texture.kind == 'f' || texture.reads_fractions ? __builtin_bit_cast(u32, f32(value)) : s64(value);
  }
}
