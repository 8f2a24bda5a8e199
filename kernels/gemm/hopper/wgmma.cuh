// wgmma: four warps multiply 64x16 of A by 16xN of B straight from shared memory, and go on meanwhile.
//
// Warp w holds rows 16w to 16w + 15 of the sum. Of each 8 columns, lane 4g + t has 2t and 2t + 1, in rows g and g + 8.
#pragma once

#include "../../common/bulk_copy.cuh"
#include "../halves.cuh"

constexpr int WGMMA_M = 64, WGMMA_K = 16, WARPGROUP = 128;
// The values in a swizzled row.
constexpr int PANEL = 64;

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
#define SUMS_8(i) SUMS_4(i), SUMS_4(i + 4)
#define SUMS_16(i) SUMS_8(i), SUMS_8(i + 8)
#define SUMS_32(i) SUMS_16(i), SUMS_16(i + 16)
#define SUMS_64(i) SUMS_32(i), SUMS_32(i + 32)
#define NAMES_4 "%0, %1, %2, %3"
#define NAMES_8 NAMES_4 ", %4, %5, %6, %7"
#define NAMES_16 NAMES_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_32 NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_48 NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define NAMES_64 NAMES_48 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_80 NAMES_64 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define NAMES_96 NAMES_80 ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define NAMES_128 NAMES_96 \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
// The inputs are numbered after the sums. The two 1s keep both factors' signs.
#define WGMMA(n, types, names, x, y, flag, x_down, y_down, ...)                                                \
  asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %" #flag ", 0; wgmma.mma_async.sync.aligned.m64n" #n      \
               "k16.f32." types " {" names "}, %" #x ", %" #y ", adds, 1, 1, %" #x_down ", %" #y_down "; }"    \
               : __VA_ARGS__ : "l"(a.bits()), "l"(b.bits()), "r"(int(adds)), "n"(int(SWAPPED)), "n"(int(!SWAPPED)))
#define WGMMA_IF(n, ...)                                                             \
  if constexpr (2 * COUNT == n && IS_FLOAT16<T>) WGMMA(n, "f16.f16", __VA_ARGS__);   \
  if constexpr (2 * COUNT == n && !IS_FLOAT16<T>) WGMMA(n, "bf16.bf16", __VA_ARGS__)

// The product replaces `d`, unless it `adds`. k goes along the rows of `a` and down those of `b`, or if they are
// SWAPPED, the other way round.
template <class T, bool SWAPPED = false, int COUNT>
__device__ void start_product(float (&d)[COUNT], Descriptor a, Descriptor b, bool adds) {
  WGMMA_IF(8, NAMES_4, 4, 5, 6, 7, 8, SUMS_4(0));
  WGMMA_IF(16, NAMES_8, 8, 9, 10, 11, 12, SUMS_8(0));
  WGMMA_IF(32, NAMES_16, 16, 17, 18, 19, 20, SUMS_16(0));
  WGMMA_IF(64, NAMES_32, 32, 33, 34, 35, 36, SUMS_32(0));
  WGMMA_IF(96, NAMES_48, 48, 49, 50, 51, 52, SUMS_32(0), SUMS_16(32));
  WGMMA_IF(128, NAMES_64, 64, 65, 66, 67, 68, SUMS_64(0));
  WGMMA_IF(192, NAMES_96, 96, 97, 98, 99, 100, SUMS_64(0), SUMS_32(64));
  WGMMA_IF(256, NAMES_128, 128, 129, 130, 131, 132, SUMS_64(0), SUMS_64(64));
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
