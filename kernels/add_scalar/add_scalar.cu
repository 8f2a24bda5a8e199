// a += s, in place, with a grid-stride loop: any grid covers any size, so the grid is free to tune.
#include "../common/elementwise.cuh"

template <int LOADS>
__global__ void add_scalar(int* a, int s, size_t n) {
  // Unsigned, because signed overflow is undefined and the inputs span all of int32.
  map_elements<LOADS>(a, a, n, [s](int value) { return int(unsigned(value) + unsigned(s)); });
}
