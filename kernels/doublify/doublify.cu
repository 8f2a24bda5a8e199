// a *= 2, in place. The arithmetic is free: this should take as long as a copy.
#include "../common/elementwise.cuh"

template <class T, int LOADS>
__global__ void doublify(T* a, size_t n) {
  map_elements<LOADS>(a, a, n, [](T value) { return 2 * value; });
}
