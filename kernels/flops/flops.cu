// a*a/b + a/10. Two correctly rounded divisions are some thirty instructions, and still hide behind memory.
#include "../common/elementwise.cuh"

template <class T, int LOADS>
__global__ void flops(const T* in, T* out, T b, size_t n) {
  map_elements<LOADS>(in, out, n, [b](T a) { return a * a / b + a / 10; });
}
