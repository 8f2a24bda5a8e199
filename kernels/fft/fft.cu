// The tuned FFT: as few trips to memory as it can.
//
// A pass does up to 13 levels of butterflies, four at a time in registers, or 14 where that saves a pass. More would
// need tiles so narrow that they read memory badly, so a large transform takes three passes; but two of them share a
// launch, and meet in L2.
#include "passes/problem.cuh"

template <class C, size_t NZ, size_t NY, size_t NX>
cudaError_t transform(cudaStream_t stream, const C* in, C* out, unsigned* arrivals, int sign) {
  return run_passes<ProblemOf<C, Kind::COMPLEX, NZ, NY, NX>>(stream, {in, out, out, RealOf<C>(sign)}, arrivals);
}
