// A block's warps do a piece of work one after another.
#pragma once

#include "../common/bulk_copy.cuh"
#include "../common/warp.cuh"

// On Hopper each warp wakes the next alone, and goes on. Named barriers would do too, but mislead compute-sanitizer.
// A barrier must follow the setting up.
struct Turns {
  Mbarrier* barriers;
  int parity = 0;

  __device__ explicit Turns(Mbarrier* barriers) : barriers(barriers) {
#if __CUDA_ARCH__ >= 900
    if (lane_id() == 0) barriers[warp_id()].expect_threads(1);
#endif
  }

  template <int BLOCK, class Work>
  __device__ void take(Work work) {
#if __CUDA_ARCH__ >= 900
    if (warp_id() > 0) barriers[warp_id()].wait(parity);
    parity ^= 1;
    __syncwarp();
    work();
    __syncwarp();
    if (lane_id() == 0 && warp_id() + 1 < BLOCK / WARP) barriers[warp_id() + 1].arrive();
#else
#pragma unroll 1
    for (int turn = 0; turn < BLOCK / WARP; ++turn) {
      if (turn == warp_id()) work();
      __syncthreads();
    }
#endif
  }
};
