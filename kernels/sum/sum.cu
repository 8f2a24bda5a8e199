// The tuned sum: sum_shuffle with wide loads, and with the last block in place of the atomics. See reduce.cuh.
#include "reduce.cuh"

template <class T, class Sum, int BLOCK, int LOADS>
__global__ void __launch_bounds__(BLOCK) sum(const T* __restrict__ values, Sum* partials, Sum* total, size_t n) {
  reduce<BLOCK, LOADS>(values, partials, total, n, [](Sum value) { return value; });
}
