// The runner's own kernels: they hold the stream, set the state of L2 and compare results.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

using u64 = unsigned long long;

// In mapped host memory.
struct Gate {
  u64 opened;       // the host writes the ticket of the hold that it releases
  u64 expired;      // the ticket of the last hold that gave up
  u64 cycles;       // summed over holds, for the SM clock
  u64 nanoseconds;
};

__device__ u64 now_ns() {
  u64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// Keeps the stream busy while the host queues a sample behind it, so that the host's launch cost stays out.
// It gives up in the end, since a call that synchronises would otherwise wait for it for ever.
extern "C" __global__ void hold(volatile Gate* gate, u64 ticket, u64 limit_ns) {
  constexpr u64 LONG_ENOUGH_TO_CLOCK_NS = 20000;
  const u64 start = now_ns();
  const long long first_cycle = clock64();
  while (gate->opened != ticket) {
    if (now_ns() - start > limit_ns) {
      gate->expired = ticket;
      return;
    }
  }
  u64 waited;
  while ((waited = now_ns() - start) < LONG_ENOUGH_TO_CLOCK_NS) {}
  gate->cycles += clock64() - first_cycle;
  gate->nanoseconds += waited;
}

__device__ u64 first_index() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ u64 index_stride() { return u64(gridDim.x) * blockDim.x; }

// Pulls memory into L2 as clean lines. `sink` is null; the compiler cannot know, and so keeps the loads.
extern "C" __global__ void touch(const uint4* data, u64 count, unsigned* sink) {
  unsigned folded = 0;
  for (u64 i = first_index(); i < count; i += index_stride()) {
    const uint4 value = __ldcg(data + i);
    folded ^= value.x ^ value.y ^ value.z ^ value.w;
  }
  if (folded == 0x12345678 && sink) *sink = folded;
}

extern "C" __global__ void fill_64(u64* data, u64 count, u64 value) {
  for (u64 i = first_index(); i < count; i += index_stride()) data[i] = value;
}

struct Tally {
  u64 mismatched;
  u64 max_abs, max_rel;  // the bits of doubles, which for positive values order as integers do
  double sum_rel;
  u64 used;
};

extern "C" __global__ void compare_bytes(const unsigned char* got, const unsigned char* expected, u64 count,
                                         Tally* tally) {
  const u64 vectors = (u64(got) | u64(expected)) % sizeof(uint4) ? 0 : count / sizeof(uint4);
  unsigned differ = 0;
  for (u64 i = first_index(); i < vectors; i += index_stride()) {
    const uint4 a = reinterpret_cast<const uint4*>(got)[i], b = reinterpret_cast<const uint4*>(expected)[i];
    differ |= (a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z) | (a.w ^ b.w);
  }
  for (u64 i = vectors * sizeof(uint4) + first_index(); i < count; i += index_stride()) {
    differ |= got[i] ^ expected[i];
  }
  if (differ) tally->mismatched = 1;
}

// Each is read as a half, which spares every compile cuda_fp8.h.
struct E4m3 { unsigned char bits; };
struct E5m2 { unsigned char bits; };
__device__ double2 widened(E5m2 value) { return {__half2float(__ushort_as_half(value.bits << 8)), 0}; }
__device__ double2 widened(E4m3 value) {
  const unsigned sign = value.bits & 0x80, rest = value.bits & 0x7f;
  return {256 * __half2float(__ushort_as_half(rest == 0x7f ? 0x7fff : sign << 8 | rest << 7)), 0};
}
__device__ double2 widened(__half value) { return {__half2float(value), 0}; }
__device__ double2 widened(__nv_bfloat16 value) { return {__bfloat162float(value), 0}; }
__device__ double2 widened(float value) { return {value, 0}; }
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

#define COMPARE(name, Got, Expected)                                                                  \
  extern "C" __global__ void name(const Got* got, const Expected* expected, u64 count, double rtol, \
                                  double atol, double atol_at_zero, double largest, Tally* tally) {   \
    compare_floats(got, expected, count, {rtol, atol, atol_at_zero, largest}, tally);                 \
  }

// The reference comes in the output's own type or in double precision.
#if FOR_FLOAT8
COMPARE(compare_float8_e4m3fn_float8_e4m3fn, E4m3, E4m3)
COMPARE(compare_float8_e4m3fn_float64, E4m3, double)
COMPARE(compare_float8_e5m2_float8_e5m2, E5m2, E5m2)
COMPARE(compare_float8_e5m2_float64, E5m2, double)
#endif
COMPARE(compare_float16_float16, __half, __half)
COMPARE(compare_float16_float64, __half, double)
COMPARE(compare_bfloat16_bfloat16, __nv_bfloat16, __nv_bfloat16)
COMPARE(compare_bfloat16_float64, __nv_bfloat16, double)
COMPARE(compare_float32_float32, float, float)
COMPARE(compare_float32_float64, float, double)
COMPARE(compare_float64_float64, double, double)
COMPARE(compare_complex64_complex64, float2, float2)
COMPARE(compare_complex64_complex128, float2, double2)
COMPARE(compare_complex128_complex128, double2, double2)
