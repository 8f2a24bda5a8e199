// cuFFT's real transform, forward and back. A real signal's spectrum is symmetric, so only half is computed.
#include "../fft/plans.cuh"

template <class Real>
cufftResult plan(cudaStream_t stream, int ndim, long long nz, long long ny, long long nx) {
  constexpr bool SINGLE = sizeof(Real) == sizeof(float);
  long long extents[] = {nz, ny, nx};
  return make_plans(stream, SINGLE ? CUFFT_R2C : CUFFT_D2Z, SINGLE ? CUFFT_C2R : CUFFT_Z2D, ndim, extents);
}
