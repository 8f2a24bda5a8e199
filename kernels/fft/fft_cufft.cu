// cuFFT's complex transform, forward and back.
#include "plans.cuh"

template <class Complex>
cufftResult plan(cudaStream_t stream, int ndim, long long nz, long long ny, long long nx) {
  const cufftType type = sizeof(Complex) == sizeof(cufftComplex) ? CUFFT_C2C : CUFFT_Z2Z;
  long long extents[] = {nz, ny, nx};
  return make_plans(stream, type, type, ndim, extents);
}
