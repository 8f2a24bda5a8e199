// The kernels that run a plan's passes, and the host code that launches them.
#pragma once

#include <cuda_runtime.h>

#include "pass.cuh"

// A launch may start while the one before it ends, up to here.
__device__ inline void wait_for_the_last_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
#endif
}

// A thread gets twice the registers that its values fill, and at least 64.
template <class Pass>
constexpr int resident_blocks() {
  constexpr int REGISTERS = std::max<int>(Pass::VALUES * sizeof(typename Pass::C) / 2, 64);
  return std::clamp(64 * 1024 / REGISTERS / Pass::Own::THREADS, 1, 16);
}

template <class Pass, int BLOCKS = resident_blocks<Pass>()>
__global__ void __launch_bounds__(Pass::Own::THREADS, BLOCKS) one_pass(Buffers<typename Pass::C> buffers) {
  wait_for_the_last_launch();
  Pass::run(buffers, 0, blockIdx.x);
}

// The follower takes each chunk from L2, soon after the leader has left it there, and overwrites it before it has gone
// to memory. A block waits only for ones of a lower index, which a GPU starts first.
template <class Leader, class Follower, int BLOCKS = std::min(resident_blocks<Leader>(), resident_blocks<Follower>())>
__global__ void __launch_bounds__(Leader::Own::THREADS, BLOCKS)
    two_passes(Buffers<typename Leader::C> buffers, unsigned* arrivals, unsigned chunks, unsigned lag) {
  constexpr unsigned ROUND = Leader::TILES + Follower::TILES;
  const unsigned round = blockIdx.x / ROUND, tile = blockIdx.x % ROUND;
  if (tile < Leader::TILES ? round >= chunks : round < lag) return;
  wait_for_the_last_launch();
  if (tile < Leader::TILES) {
    Leader::run(buffers, round, tile);
    __syncthreads();
    if (threadIdx.x == 0) asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(arrivals + round) : "memory");
    return;
  }
  if (threadIdx.x == 0) {
    unsigned* count = arrivals + round - lag;
    for (unsigned arrived = 0; arrived < Leader::TILES;) {
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(arrived) : "l"(count) : "memory");
    }
    // The last one to pass leaves the count at 0 for the next transform.
    atomicInc(count, ROUND - 1);
  }
  __syncthreads();
  Follower::run(buffers, round - lag, tile - Leader::TILES);
}

template <class... Parameters, class... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, int shared_bytes,
                   cudaStream_t stream, bool overlaps, Arguments... arguments) {
  if (shared_bytes > 48 * 1024) cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {blocks, threads, size_t(shared_bytes), stream, &early, overlaps && CC >= 90};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

template <class Problem, int INDEX = 0>
cudaError_t run_passes(cudaStream_t stream, Buffers<typename Problem::Value> buffers, unsigned* arrivals,
                       bool overlaps = false) {
  if constexpr (INDEX == Problem::PLAN.count) {
    return cudaSuccess;
  } else {
    using Pass = PassOf<Problem, INDEX>;
    cudaError_t error;
    if constexpr (Pass::LEADS) {
      using Next = PassOf<Problem, INDEX + 1>;
      constexpr unsigned CHUNKS = Problem::PLAN.size / Problem::PLAN.chunk, LAG = Problem::PLAN.lag;
      error = launch(two_passes<Pass, Next>, (CHUNKS + LAG) * (Pass::TILES + Next::TILES), Pass::Own::THREADS,
                     std::max(Pass::Own::SHARED_BYTES, Next::Own::SHARED_BYTES), stream, overlaps, buffers, arrivals,
                     CHUNKS, LAG);
    } else {
      error = launch(one_pass<Pass>, Pass::TILES, Pass::Own::THREADS, Pass::Own::SHARED_BYTES, stream, overlaps,
                     buffers);
    }
    return error ? error : run_passes<Problem, INDEX + 1 + Pass::LEADS>(stream, buffers, arrivals, true);
  }
}
