// Compares outputs of the type GOT with a reference in that type or in WIDE, its double-precision form.
#include "common.cuh"

template <class Real>
__device__ double2 widened(Real value) { return {float(value), 0}; }
__device__ double2 widened(double value) { return {value, 0}; }
__device__ double2 widened(float2 value) { return {value.x, value.y}; }
__device__ double2 widened(double2 value) { return value; }

__device__ bool is_nan(double2 z) { return isnan(z.x) || isnan(z.y); }
__device__ double magnitude(double x, double y) { return y == 0 ? fabs(x) : hypot(x, y); }

struct Allowance { double rtol, atol, atol_at_zero, largest; };

__device__ double unless_overflowed(double got, double expected, const Allowance& allowance) {
  return isinf(got) && got * expected > 0 && fabs(expected) * (1 + allowance.rtol) > allowance.largest ? expected : got;
}

// The rule of measure/verify/compare.py, which has the last word whenever this one finds a mismatch.
template <class Got, class Expected>
__device__ void compare_floats(const Got* got, const Expected* expected, u64 count, Allowance allowance,
                               Tally* tally) {
  double max_abs = 0, max_rel = 0, sum_rel = 0, used = 0;
  const auto judge = [&](double2 a, double2 b) {
    a = {unless_overflowed(a.x, b.x, allowance), unless_overflowed(a.y, b.y, allowance)};
    if ((a.x == b.x && a.y == b.y) || (is_nan(a) && is_nan(b))) return;
    const double error = magnitude(a.x - b.x, a.y - b.y), size = magnitude(b.x, b.y);
    const double allowed = size > 0 ? allowance.rtol * size + allowance.atol : allowance.atol_at_zero;
    if (!(isfinite(error) && error <= allowed)) tally->mismatched = 1;
    if (error > used * allowed) used = error / allowed;
    const double relative = size > 0 ? error / size : 0;
    max_abs = fmax(max_abs, error);
    max_rel = fmax(max_rel, relative);
    sum_rel += relative;
  };
  // Several loads are in flight before the first branch.
  constexpr int AT_ONCE = 4;
  u64 i = first_index();
  for (; i + (AT_ONCE - 1) * index_stride() < count; i += AT_ONCE * index_stride()) {
    Got a[AT_ONCE];
    Expected b[AT_ONCE];
#pragma unroll
    for (int k = 0; k < AT_ONCE; ++k) a[k] = got[i + k * index_stride()], b[k] = expected[i + k * index_stride()];
#pragma unroll
    for (int k = 0; k < AT_ONCE; ++k) judge(widened(a[k]), widened(b[k]));
  }
  for (; i < count; i += index_stride()) judge(widened(got[i]), widened(expected[i]));
  for (int distance = 16; distance > 0; distance /= 2) {
    max_abs = fmax(max_abs, __shfl_xor_sync(~0u, max_abs, distance));
    max_rel = fmax(max_rel, __shfl_xor_sync(~0u, max_rel, distance));
    sum_rel += __shfl_xor_sync(~0u, sum_rel, distance);
    used = fmax(used, __shfl_xor_sync(~0u, used, distance));
  }
  if (threadIdx.x % 32 == 0 && max_abs > 0) {
    atomicMax(&tally->max_abs, u64(__double_as_longlong(max_abs)));
    atomicMax(&tally->max_rel, u64(__double_as_longlong(max_rel)));
    atomicAdd(&tally->sum_rel, sum_rel);
    atomicMax(&tally->used, u64(__double_as_longlong(used)));
  }
}

#define COMPARE(name, Expected)                                                                     \
  extern "C" __global__ void name(const GOT* got, const Expected* expected, u64 count, double rtol, \
                                  double atol, double atol_at_zero, double largest, Tally* tally) { \
    compare_floats(got, expected, count, {rtol, atol, atol_at_zero, largest}, tally);               \
  }

COMPARE(compare_with_own, GOT)
COMPARE(compare_with_wide, WIDE)
