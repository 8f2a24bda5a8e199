// Stockham's order of steps, for the two plain rungs.
//
// Before a step, each run of `done` values along an axis is a finished transform. It joins `radix` of those into one,
// and writes that where the next step wants it, so no step is needed to put the result in order.
#pragma once

#include <algorithm>

#include "complex.cuh"

// The axis's values are `stride` apart. All four are powers of two.
struct Step {
  unsigned length, stride, done, radix;

  // A join takes value k of each of its transforms.
  __device__ unsigned k(unsigned join) const { return join >> (__ffs(stride) - 1) & (done - 1); }

  __device__ unsigned from_stride() const { return length >> (__ffs(radix) - 1) << (__ffs(stride) - 1); }
  __device__ unsigned to_stride() const { return done * stride; }
  __device__ unsigned from(unsigned join, unsigned i) const { return place(join, i, from_stride()); }
  __device__ unsigned to(unsigned join, unsigned i) const { return place(join, i, to_stride()); }

  __device__ unsigned place(unsigned join, unsigned i, unsigned apart) const {
    return (join & -apart) * radix + i * apart + (join & (apart - 1));
  }
};

// A join of radix 2. A sign of -1 gives the inverse.
template <class C>
__device__ void butterfly(const C* in, C* out, Step step, unsigned join, int sign) {
  const C w = conjugate(root<C>(step.k(join), 2 * size_t(step.done)), sign);
  const C even = in[step.from(join, 0)], odd = in[step.from(join, 1)] * w;
  out[step.to(join, 0)] = even + odd;
  out[step.to(join, 1)] = even - odd;
}

// Calls launch(from, to, step) for each step. They write to `out` and `spare` in turn, the last to `out`.
template <class C, class Launch>
cudaError_t for_each_step(cudaStream_t stream, const C* in, C* out, C* spare, uint3 shape, unsigned most_radix,
                          Launch launch) {
  Step steps[32];
  unsigned count = 0, stride = 1;
  for (const unsigned length : {shape.x, shape.y, shape.z}) {
    for (unsigned done = 1; done < length; done *= steps[count++].radix) {
      steps[count] = {length, stride, done, std::min(length / done, most_radix)};
    }
    stride *= length;
  }
  if (count == 0) return cudaMemcpyAsync(out, in, sizeof(C), cudaMemcpyDeviceToDevice, stream);
  for (unsigned i = 0; i < count; ++i) {
    C* to = (count - i) % 2 ? out : spare;
    launch(in, to, steps[i]);
    in = to;
  }
  return cudaGetLastError();
}
