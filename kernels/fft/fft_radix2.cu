// The plainest FFT: each launch joins pairs of transforms, and a thread takes one butterfly.
//
// So N values make log2 N trips through memory.
#include "stockham.cuh"

constexpr unsigned BLOCK = 256;

template <class C>
__global__ void radix2(const C* __restrict__ in, C* __restrict__ out, unsigned joins, Step step, int sign) {
  const unsigned join = blockIdx.x * BLOCK + threadIdx.x;
  if (join < joins) butterfly(in, out, step, join, sign);
}

template <class C>
cudaError_t transform(cudaStream_t stream, const C* in, C* out, C* spare, uint3 shape, int sign) {
  const unsigned joins = shape.x * shape.y * shape.z / 2;
  return for_each_step(stream, in, out, spare, shape, 2, [&](const C* from, C* to, Step step) {
    radix2<<<(joins - 1) / BLOCK + 1, BLOCK, 0, stream>>>(from, to, joins, step, sign);
  });
}
