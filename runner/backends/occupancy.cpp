// Asks the toolkit's occupancy calculator, which needs no GPU and knows each one that its nvcc does.
#include <cuda.h>
#include <cuda_occupancy.h>

// As occupancy.py fills it.
struct Question {
  int cc, threads_per_sm, registers_per_sm, shared_per_sm, shared_per_block;
  int threads, registers, shared, barriers, cache;
};

// The blocks that are resident on one SM, or -1 if it cannot say.
extern "C" int resident_blocks(const Question* asked, unsigned* limits) {
  cudaOccDeviceProp gpu;
  gpu.computeMajor = asked->cc / 10, gpu.computeMinor = asked->cc % 10;
  gpu.maxThreadsPerBlock = 1024, gpu.maxThreadsPerMultiprocessor = asked->threads_per_sm;
  gpu.regsPerBlock = gpu.regsPerMultiprocessor = asked->registers_per_sm;
  gpu.warpSize = 32, gpu.numSms = 1;
  gpu.sharedMemPerBlock = 48 * 1024, gpu.sharedMemPerBlockOptin = asked->shared_per_block;
  gpu.sharedMemPerMultiprocessor = asked->shared_per_sm;
  gpu.reservedSharedMemPerBlock = asked->shared_per_sm - asked->shared_per_block;

  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 1024, kernel.numRegs = asked->registers;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN, kernel.maxDynamicSharedSizeBytes = asked->shared;
#if CUDA_VERSION >= 12000
  kernel.numBlockBarriers = asked->barriers;
#endif

  cudaOccDeviceState state;
  state.cacheConfig = cudaOccCacheConfig(asked->cache);
  cudaOccResult result;
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, asked->threads, asked->shared)) return -1;
  *limits = result.limitingFactors;
  // Where barriers bind, it still names the limit that held before it counted them.
  const int blocks = result.activeBlocksPerMultiprocessor;
  if (blocks < result.blockLimitWarps) *limits &= ~OCC_LIMIT_WARPS;
  if (blocks < result.blockLimitBlocks) *limits &= ~OCC_LIMIT_BLOCKS;
  if (blocks < result.blockLimitRegs) *limits &= ~OCC_LIMIT_REGISTERS;
  if (blocks < result.blockLimitSharedMem) *limits &= ~OCC_LIMIT_SHARED_MEMORY;
  return blocks;
}
