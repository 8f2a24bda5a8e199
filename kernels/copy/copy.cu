// Device to device: one read and one write an element, and so the ceiling for the other kernels.
#include "../common/elementwise.cuh"

template <class T, int LOADS>
__global__ void copy(const T* __restrict__ a, T* __restrict__ b, size_t n) {
  map_elements<LOADS>(a, b, n, [](T value) { return value; });
}
