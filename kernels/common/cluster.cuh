// The blocks of a cluster, which reach each other's shared memory.
#pragma once

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

template <class T>
__device__ T* in_block(int rank, T* own) { return static_cast<T*>(__cluster_map_shared_rank(own, rank)); }
