// Hopper's copies between global and shared memory, and the barriers that count their bytes.
#pragma once

#include <cuda.h>

__device__ inline unsigned shared_address(const void* place) { return __cvta_generic_to_shared(place); }

// A phase ends when all who are expected have arrived, and all the bytes that were announced.
struct Mbarrier {
  unsigned long long word;

  __device__ void expect_threads(int count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(count) : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  __device__ void arrive_and_expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  // At the same barrier of one of the cluster's blocks.
  __device__ void arrive_in(int block) {
    asm volatile(
        "{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [there]; }"
        ::"r"(shared_address(this)), "r"(block) : "memory");
  }

  // For the end of the latest phase whose number has this parity.
  __device__ void wait(int parity) {
    for (int is_over = 0; !is_over;) {
      asm volatile("{ .reg .pred over; mbarrier.try_wait.parity.shared.b64 over, [%1], %2; selp.b32 %0, 1, 0, over; }"
                   : "=r"(is_over) : "r"(shared_address(this)), "r"(parity) : "memory");
    }
  }
};

// After barriers are set up, and before any block of the cluster uses them. A full fence would take longer.
__device__ inline void share_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;"
               ::: "memory");
}

__device__ inline void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Whole pieces of 16 bytes.
__device__ inline void load_bytes(void* to, const void* from, int bytes, Mbarrier& arrival) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               ::"r"(shared_address(to)), "l"(from), "r"(bytes), "r"(shared_address(&arrival)) : "memory");
}

// The tensor is a stack of matrices. `arrival` counts the box's bytes.
__device__ inline void load_box(void* to, const CUtensorMap& map, int row, int col, Mbarrier& arrival) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, 0}], [%4];"
      ::"r"(shared_address(to)), "l"(&map), "r"(col), "r"(row), "r"(shared_address(&arrival)) : "memory");
}

// The same, into each of the cluster's blocks that has its bit in `blocks`.
__device__ inline void load_box(void* to, const CUtensorMap& map, int row, int col, Mbarrier& arrival, short blocks) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
      "[%0], [%1, {%2, %3, 0}], [%4], %5;"
      ::"r"(shared_address(to)), "l"(&map), "r"(col), "r"(row), "r"(shared_address(&arrival)), "h"(blocks) : "memory");
}

// Each thread that wrote to a box calls this before the box is stored.
__device__ inline void show_to_copies() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__device__ inline void store_box(const void* from, const CUtensorMap& map, int row, int col) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;"
               ::"l"(&map), "r"(col), "r"(row), "r"(shared_address(from)) : "memory");
}

// Until all but this thread's latest PENDING boxes have left shared memory.
template <int PENDING>
__device__ void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}
