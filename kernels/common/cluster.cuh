// The blocks of a cluster, which reach each other's shared memory.
#pragma once

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Orders no memory, and so need not wait for this thread's stores.
__device__ inline void wait_for_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// Shows what each block wrote to its own shared memory to the others. sync_cluster fences global memory too.
__device__ inline void show_to_cluster() {
#if __CUDACC_VER_MAJOR__ >= 13
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
#else
  asm volatile("fence.acq_rel.cluster;" ::: "memory");
#endif
  wait_for_cluster();
}

template <class T>
__device__ T* in_block(int rank, T* own) { return static_cast<T*>(__cluster_map_shared_rank(own, rank)); }
