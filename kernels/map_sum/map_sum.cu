// sum(a*a/2 + a/10), fused: each term is computed as it is loaded and never stored.
//
// map_sum_staged writes the terms and reads them again, which is three times the traffic.
#include "../sum/reduce.cuh"

template <class T, int BLOCK, int LOADS>
__global__ void __launch_bounds__(BLOCK) map_sum(const T* __restrict__ a, T* partials, T* total, size_t n) {
  reduce<BLOCK, LOADS>(a, partials, total, n, [](T value) { return value * (T(0.5) * value + T(0.1)); });
}
