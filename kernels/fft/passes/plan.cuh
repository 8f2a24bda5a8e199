// Which passes a transform takes, and how each is cut into tiles. All of it is worked out by the compiler.
//
// An axis that is too long for one pass is a product of radices, and takes a pass for each. The first pass of all
// reads each index with its digits reversed, after which every other can work in place.
#pragma once

#include <stddef.h>

#include <algorithm>

struct Tuning {
  // For each thread, and for each block.
  size_t values, least_threads;
  // A tile of columns is this wide, unless it would then be larger than that.
  size_t run_bytes, tile_bytes;
  // An axis that is longer takes several passes.
  size_t longest_row, longest_column;
  size_t lag_bytes;
};

// The real transforms treat a row of 2 nx values as nx complex ones, and keep nx + 1 of its spectrum.
enum class Kind { COMPLEX, FROM_REAL, TO_REAL };

constexpr int X = 0, Y = 1, Z = 2, MOST_DIGITS = 8;

struct Axis {
  size_t length = 1;
  int digits = 0;
  size_t radices[MOST_DIGITS] = {};
};

// Radices as equal as can be, the larger ones last.
constexpr Axis axis_of(size_t length, size_t longest) {
  Axis axis{length};
  for (size_t reach = 1; reach < length; reach *= longest) axis.radices[axis.digits++] = 1;
  for (int digit = axis.digits - 1; length > 1; length /= 2, digit = (digit ? digit : axis.digits) - 1) {
    axis.radices[digit] *= 2;
  }
  return axis;
}

// It transforms lines of `length` values that lie `stride` apart. `stride` such lines fill a slab.
struct Pass {
  int axis = X;
  size_t length = 1, stride = 1, slab = 1;
  // The product of this axis's earlier radices.
  size_t earlier = 1;
  // Each thread's values, and each tile's lines.
  size_t values = 1, lines = 1;
  // So many lines are side by side where it reads, and where it writes. The former are `spacing` apart in the result.
  size_t abreast_in = 1, abreast_out = 1, spacing = 1;

  constexpr size_t threads() const { return length / values * lines; }
  // The least stretch of the result that whole tiles fill.
  constexpr size_t reach() const { return slab * (spacing > 1 ? abreast_in * spacing : 1); }
};

struct Plan {
  Tuning tuning;
  Kind kind;
  size_t value_bytes;
  Axis axes[3];
  size_t pitch = axes[X].length + (kind != Kind::COMPLEX), size = pitch * axes[Y].length * axes[Z].length;
  int count = 0;
  Pass passes[3 * MOST_DIGITS] = {};
  // This pass and the next share a launch, in which the second follows `lag` chunks behind the first.
  int fused = -1;
  size_t chunk = 0, lag = 0;

  constexpr Plan(Tuning tuning, Kind kind, size_t value_bytes, Axis z, Axis y, Axis x)
      : tuning(tuning), kind(kind), value_bytes(value_bytes), axes{x, y, z} {
    for (int axis : {X, Y, Z}) add_passes(kind == Kind::TO_REAL ? Z - axis : axis);
    for (int first = 0; first + 1 < count && fused < 0; ++first) try_to_fuse(first);
  }

  constexpr size_t stride_of(int axis) const { return axis == X ? 1 : axis == Y ? pitch : pitch * axes[Y].length; }

  constexpr void add_passes(int axis) {
    for (size_t digit = 0, earlier = 1; int(digit) < axes[axis].digits; earlier *= axes[axis].radices[digit++]) {
      Pass& pass = passes[count++] = {axis, axes[axis].radices[digit], stride_of(axis) * earlier};
      pass.slab = axis == X && axes[X].digits == 1 ? pitch : pass.stride * pass.length;
      pass.earlier = earlier;
      // Short rows are spread thinly, so that neighbouring threads still fill a 32-byte sector.
      const size_t sectors = floor_pow2(pass.slab * value_bytes / 32);
      pass.values = std::min({tuning.values, pass.length, std::max<size_t>(sectors, 2)});
      shape_tile(pass, tuning.least_threads);
    }
  }

  constexpr void shape_tile(Pass& pass, size_t least_threads) const {
    const Axis& x = axes[X];
    // The first pass over long rows reads columns, and writes each as a short row.
    const bool turns = pass.axis == X && pass.earlier == 1 && x.digits > 1;
    const size_t side_by_side = turns ? x.radices[x.digits - 1] : floor_pow2(pass.stride);
    const size_t fitting = std::max<size_t>(tuning.tile_bytes / value_bytes / pass.length, 1);
    pass.lines = std::max(std::min({side_by_side, tuning.run_bytes / value_bytes, fitting}),
                          least_threads * pass.values / pass.length);
    pass.abreast_in = std::min(pass.lines, side_by_side);
    pass.abreast_out = turns ? 1 : pass.abreast_in;
    pass.spacing = turns ? x.length / pass.length / side_by_side : 1;
  }

  // Data that L2 holds whole gains nothing by it.
  constexpr void try_to_fuse(int first) {
    Pass leader = passes[first], follower = passes[first + 1];
    const size_t threads = std::max(leader.threads(), follower.threads()), behind = tuning.lag_bytes / value_bytes;
    shape_tile(leader, threads), shape_tile(follower, threads);
    size_t stretch = std::max(leader.reach(), follower.reach());
    const size_t tile = std::max(leader.length * leader.lines, follower.length * follower.lines);
    if (stretch > behind || size < 4 * behind || tile * value_bytes > tuning.tile_bytes) return;
    while (16 * stretch < behind) stretch *= 2;
    passes[first] = leader, passes[first + 1] = follower;
    fused = first, chunk = stretch, lag = (behind + stretch / 2) / stretch;
  }

  static constexpr size_t floor_pow2(size_t n) { return n < 2 ? 1 : 2 * floor_pow2(n / 2); }
};

constexpr Plan plan_of(Tuning tuning, Kind kind, size_t value_bytes, size_t nz, size_t ny, size_t nx) {
  // Rows of one value are no rows.
  for (int axis = Y; axis <= Z && nx == 1 && kind == Kind::COMPLEX; ++axis) nx = ny, ny = nz, nz = 1;
  const Axis x = nx <= tuning.longest_row ? Axis{nx, 1, {nx}} : axis_of(nx, tuning.longest_column);
  return {tuning, kind, value_bytes, axis_of(nz, tuning.longest_column), axis_of(ny, tuning.longest_column), x};
}
