// wgmma: four warps multiply 64x16 of A by 16xN of B straight from shared memory, and go on meanwhile.
//
// Warp w holds rows 16w to 16w + 15 of the sum. Of each 8 columns, lane 4g + t has 2t and 2t + 1, in rows g and g + 8.
#pragma once

#include "../../common/bulk_copy.cuh"
#include "../halves.cuh"

constexpr int WGMMA_M = 64, WGMMA_K = 16;

// A matrix of swizzled 128-byte rows, as a tensor map leaves it. A wider one is in panels, `panel_bytes` apart.
struct Descriptor {
  unsigned low;

  __device__ Descriptor(const void* corner, int panel_bytes = 16)
      : low(shared_address(corner) % (1 << 18) / 16 | panel_bytes / 16 << 16) {}

  __device__ Descriptor after(int bytes) const {
    Descriptor moved = *this;
    moved.low += unsigned(bytes) / 16;
    return moved;
  }

  __device__ unsigned long long bits() const {
    constexpr unsigned long long SWIZZLE_128 = 1, EIGHT_ROWS = 8 * 128;
    return SWIZZLE_128 << 62 | EIGHT_ROWS / 16 << 32 | low;
  }
};

#define SUMS_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 16), SUMS_16(i + 32), SUMS_16(i + 48)
#define NAMES_64 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_128 NAMES_64 ", " \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, " \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
// The last four operands keep both signs, and say that k goes along A's rows but down B's.
#define WGMMA(spelling, names, factors, flag, ...)                                                            \
  asm volatile("{ .reg .pred adds; setp.ne.b32 adds, " flag ", 0; wgmma.mma_async.sync.aligned." spelling " {" \
               names "}, " factors ", adds, 1, 1, 0, 1; }"                                                    \
               : __VA_ARGS__ : "l"(a.bits()), "l"(b.bits()), "r"(int(adds)))
#define WGMMA_128(types) WGMMA("m64n128k16.f32." types, NAMES_64, "%64, %65", "%66", SUMS_64(0))
#define WGMMA_256(types) WGMMA("m64n256k16.f32." types, NAMES_128, "%128, %129", "%130", SUMS_64(0), SUMS_64(64))

// The product replaces `d`, unless it `adds`.
template <class T, int COUNT>
__device__ void start_product(float (&d)[COUNT], Descriptor a, Descriptor b, bool adds) {
  static_assert(COUNT == 64 || COUNT == 128, "N is 128 or 256");
  if constexpr (COUNT == 64 && IS_FLOAT16<T>) WGMMA_128("f16.f16");
  if constexpr (COUNT == 64 && !IS_FLOAT16<T>) WGMMA_128("bf16.bf16");
  if constexpr (COUNT == 128 && IS_FLOAT16<T>) WGMMA_256("f16.f16");
  if constexpr (COUNT == 128 && !IS_FLOAT16<T>) WGMMA_256("bf16.bf16");
}

__device__ inline void open_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for all but the latest PENDING groups.
template <int PENDING>
__device__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

template <int COUNT>
__device__ void finish_products(float (&d)[COUNT]) {
  wait_for_products<0>();
  // The compiler takes the sums to be ready once a product has started, and would read them before the wait.
#pragma unroll
  for (float& each : d) asm volatile("" : "+f"(each)::"memory");
}
