// Reads textures at given places, and copies boxes of tensors, for descriptors.py.
#include <cuda.h>

template <class T>
__device__ T read(cudaTextureObject_t texture, int rank, float4 at) {
  if (rank == 0) return tex1Dfetch<T>(texture, int(at.x));
  if (rank == 1) return tex1D<T>(texture, at.x);
  return rank == 2 ? tex2D<T>(texture, at.x, at.y) : tex3D<T>(texture, at.x, at.y, at.z);
}

// A rank of 0 fetches.
__global__ void sample(cudaTextureObject_t texture, int rank, bool as_floats, const float4* at, uint4* y) {
  if (as_floats) {
    reinterpret_cast<float4*>(y)[threadIdx.x] = read<float4>(texture, rank, at[threadIdx.x]);
  } else {
    y[threadIdx.x] = read<uint4>(texture, rank, at[threadIdx.x]);
  }
}

struct Corner {
  int rank, at[5];
};
constexpr int WORDS = 1024;

#define OPERANDS "r"(box), "l"(&map), "r"(c.at[0]), "r"(c.at[1]), "r"(c.at[2]), "r"(c.at[3]), "r"(c.at[4]), "r"(barrier)
#define BY_RANK(COPY)                               \
  if (c.rank == 1) COPY("1d", "%2");                \
  if (c.rank == 2) COPY("2d", "%2, %3");            \
  if (c.rank == 3) COPY("3d", "%2, %3, %4");        \
  if (c.rank == 4) COPY("4d", "%2, %3, %4, %5");    \
  if (c.rank == 5) COPY("5d", "%2, %3, %4, %5, %6")
#define LOAD(rank, at)                                                                                     \
  asm volatile("cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes [%0], " \
               "[%1, {" at "}], [%7];" ::OPERANDS : "memory")
#define STORE(rank, at) \
  asm volatile("cp.async.bulk.tensor." rank ".global.shared::cta.bulk_group [%1, {" at "}], [%0];" ::OPERANDS : "memory")

// Shared memory starts with a pattern, and ends in y. With no `bytes` the box is stored, and otherwise loaded.
// In a cluster, the first block loads it for the last.
__global__ void copy_box(const __grid_constant__ CUtensorMap map, Corner c, int offset, int bytes, unsigned* y) {
  __shared__ __align__(1024) unsigned words[WORDS];
  __shared__ unsigned long long arrived;
  const unsigned box = __cvta_generic_to_shared(words) + offset, barrier = __cvta_generic_to_shared(&arrived);
  const bool receives = blockIdx.x == gridDim.x - 1;
  for (int at = threadIdx.x; at < WORDS; at += blockDim.x) words[at] = 0x9e3779b9 * (at + 1);
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier),
                 "r"(receives ? bytes : 0));
  }
  asm volatile("fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  if (threadIdx.x + blockIdx.x == 0 && gridDim.x > 1) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
        "[%0], [%1, {%2, %3}], [%7], %8;" ::OPERANDS,
        "h"(short(1 << (gridDim.x - 1)))
        : "memory");
  } else if (threadIdx.x + blockIdx.x == 0 && bytes) {
    BY_RANK(LOAD);
  } else if (threadIdx.x + blockIdx.x == 0) {
    BY_RANK(STORE);
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
  }
  asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra again; }" ::"r"(
                   barrier)
               : "memory");
  for (int at = threadIdx.x; at < WORDS && receives && bytes; at += blockDim.x) y[at] = words[at];
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}
