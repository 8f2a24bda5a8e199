// Copies between a box of a tensor and shared memory. Like other bulk copies, they are done at once.
#include "core.h"

namespace emu {
namespace {

constexpr u32 PIECE_BYTES = 16, BOX_ALIGNMENT = 128;

TensorMap map_at(Site site, u64 address, u32 rank, const s32* corner, u32 box) {
  TensorMap map;
  memcpy(&map, locate(address, sizeof map, site << SITE_SHIFT).host, sizeof map);
  if (emu_space_of(address) != GLOBAL || strncmp(map.mark, "tensor", sizeof map.mark)) {
    fail(Failure::crashed, site, "illegal instruction: no tensor map is there. One by value must be __grid_constant__");
  }
  if (rank != map.rank)
    fail(Failure::crashed, site, "illegal instruction: a copy of %u dims with a tensor map of %u", rank, map.rank);
  u64 strides = map.address;
  for (u32 dim = 1; dim < rank; ++dim) strides |= map.strides[dim - 1];
  if (strides % PIECE_BYTES)
    fail(Failure::wrong, site, "uses a tensor map whose address or strides are no multiples of 16 bytes");
  if (box % BOX_ALIGNMENT)
    fail(Failure::crashed, site, "misaligned address: a box in shared memory starts at a multiple of 128 bytes");
  if (corner[0] * map.element_bytes % PIECE_BYTES)
    fail(Failure::crashed, site, "illegal instruction: a box starts at a multiple of 16 bytes along a tensor's rows");
  return map;
}

// Visits each 16 bytes of the box: where they are in shared and in global memory, and how many lie within the tensor.
// It returns the bytes of the box.
template <class Visit>
u32 for_each_piece(const TensorMap& map, const s32* corner, u32 box, Visit visit) {
  const u32 row_bytes = map.box[0] * map.element_bytes, pitch = larger(row_bytes, map.swizzle);
  u32 rows = 1;
  for (u32 dim = 1; dim < map.rank; ++dim) rows *= map.box[dim];
  const s64 tensor_row_bytes = (s64(map.last[0]) + 1) * map.element_bytes;
  for (u32 row = 0; row < rows; ++row) {
    u64 start = map.address;
    bool is_within = true;
    for (u32 dim = 1, rest = row; dim < map.rank; rest /= map.box[dim++]) {
      const s64 index = s64(corner[dim]) + rest % map.box[dim];
      is_within &= index >= 0 && index <= map.last[dim], start += index * map.strides[dim - 1];
    }
    for (u32 at = 0; at < row_bytes; at += PIECE_BYTES) {
      const s64 offset = s64(corner[0]) * map.element_bytes + at, left = tensor_row_bytes - offset;
      const u32 plain = box + row * pitch + at;
      // A swizzle moves a piece by the bits of its address from the seventh on.
      const u32 swizzled = plain ^ (map.swizzle ? plain >> 3 & (map.swizzle - PIECE_BYTES) : 0);
      const u32 within = !is_within || offset < 0 || left < 0 ? 0 : left < PIECE_BYTES ? left : PIECE_BYTES;
      visit(SHARED_WINDOW + swizzled, start + offset, within);
    }
  }
  return rows * row_bytes;
}

}  // namespace

EMU_EXPORT void emu_load_tensor(Site site, u64 address, u32 rank, const s32* corner, u32 box, u32 mbarrier,
                                u32 blocks) {
  const TensorMap map = map_at(site, address, rank, corner, box);
  const auto load = [&](u32 target, u32 barrier) {
    const u32 bytes = for_each_piece(map, corner, target, [&](u64 shared, u64 global, u32 within) {
      if (within) copy_bytes(site, shared, global, within);
      if (within < PIECE_BYTES) copy_bytes(site, shared + within, 0, PIECE_BYTES - within);
    });
    emu_mbarrier_expect(site, SHARED_WINDOW + barrier, -bytes);
  };
  if (!blocks) load(box, mbarrier);
  for_each(blocks, [&](u32 receiver) {
    const auto there = [&](u32 own) { return own % (1 << RANK_SHIFT) + ((receiver + 1) << RANK_SHIFT); };
    load(there(box), there(mbarrier));
  });
}

EMU_EXPORT void emu_replace_in_tensor_map(Site site, u64 address, u32 field, u32 dim, u64 value) {
  // By the number that PTX gives a type.
  constexpr u32 ELEMENT_BYTES[] = {1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4};
  TensorMap& map = *reinterpret_cast<TensorMap*>(locate(address, sizeof map, site << SITE_SHIFT | WRITE).host);
  strcpy(map.mark, "tensor");
  if (dim >= MOST_DIMS - (field == MAP_GLOBAL_STRIDE)) return;
  switch (field) {
    case MAP_GLOBAL_ADDRESS: map.address = value; return;
    case MAP_RANK: map.rank = value + 1; return;
    case MAP_BOX_DIM: map.box[dim] = value; return;
    case MAP_GLOBAL_DIM: map.last[dim] = value - 1; return;
    case MAP_GLOBAL_STRIDE: map.strides[dim] = value; return;
  }
  if (field == MAP_ELEMTYPE && value < sizeof ELEMENT_BYTES / sizeof(u32))
    map.element_bytes = ELEMENT_BYTES[value];
  else if (field == MAP_SWIZZLE_MODE && value < 4)
    map.swizzle = value ? 16 << value : 0;
  else if (value != (field == MAP_ELEMENT_STRIDE))
    emu_lacks(site, "tensor maps that interleave, skip or pack elements, or fill with NaN");
}

EMU_EXPORT void emu_store_tensor(Site site, u64 address, u32 rank, const s32* corner, u32 box) {
  const TensorMap map = map_at(site, address, rank, corner, box);
  for (u32 dim = 0; dim < rank; ++dim) {
    if (corner[dim] < 0) fail(Failure::crashed, site, "illegal instruction: stores a box at a negative coordinate");
  }
  // An H100 stores whole pieces, also where a row ends within one.
  for_each_piece(map, corner, box, [&](u64 shared, u64 global, u32 within) {
    if (within) copy_bytes(site, global, shared, PIECE_BYTES);
  });
}

}  // namespace emu
