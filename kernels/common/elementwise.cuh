// out[i] = map(in[i]) at the speed of memory. `in` may be `out`.
//
// Each thread moves 16 bytes at a time, and issues all its loads before its first store, so that enough
// bytes are in flight to cover memory's latency. Any grid is right; one block for each tile is fastest.
#pragma once

#include "pack.cuh"

template <int LOADS, class T, class Map>
__device__ void map_elements(const T* in, T* out, size_t n, Map map) {
  const size_t packs = n / Pack<T>::SIZE, tile = size_t(blockDim.x) * LOADS;
  for (size_t first = blockIdx.x * tile + threadIdx.x; first < packs; first += gridDim.x * tile) {
    Pack<T> held[LOADS];
#pragma unroll
    for (int load = 0; load < LOADS; ++load) {
      if (first + load * blockDim.x < packs) held[load] = as_packs(in)[first + load * blockDim.x];
    }
#pragma unroll
    for (int load = 0; load < LOADS; ++load) {
      if (first + load * blockDim.x >= packs) break;
#pragma unroll
      for (int k = 0; k < Pack<T>::SIZE; ++k) held[load].at[k] = map(held[load].at[k]);
      as_packs(out)[first + load * blockDim.x] = held[load];
    }
  }
  if (blockIdx.x > 0) return;
  for (size_t i = packs * Pack<T>::SIZE + threadIdx.x; i < n; i += blockDim.x) out[i] = map(in[i]);
}
