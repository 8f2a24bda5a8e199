// The real transform, on fft's passes: a row of 2n real values is transformed as n complex ones, and then untangled.
//
// A row that one block holds is untangled there. A longer one takes a launch for that.
#include "../fft/passes/problem.cuh"

// A thread takes value k of a row, and its mirror in every dim.
template <class C, unsigned NZ, unsigned NY, unsigned N, bool TO_REAL>
__global__ void mirror_pairs(const C* in, C* out) {
  wait_for_the_last_launch();
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x, row = index / (N / 2 + 1), k = index % (N / 2 + 1);
  if (row >= NZ * NY) return;
  const size_t mirror_row = (NZ - row / NY) % NZ * NY + (NY - row % NY) % NY;
  constexpr size_t IN_PITCH = N + TO_REAL, OUT_PITCH = N + !TO_REAL;
  constexpr RealOf<C> SIGN = TO_REAL ? -1 : 1, SCALE = TO_REAL ? 1 : 0.5;
  const C own = conjugate(in[row * IN_PITCH + k], SIGN);
  const C mirror = conjugate(in[mirror_row * IN_PITCH + (N - k) % IN_PITCH], SIGN), w = root<C>(k, 2 * size_t(N));
  out[row * OUT_PITCH + k] = conjugate(scaled(with_mirror(own, mirror, w), SCALE), SIGN);
  if (N - k == k || N - k == OUT_PITCH) return;
  out[mirror_row * OUT_PITCH + N - k] = conjugate(scaled(with_mirror(mirror, own, C{-w.x, w.y}), SCALE), SIGN);
}

// Rows of one value have no pairs, so the transform is that of complex values.
template <class C>
__global__ void widen(const RealOf<C>* in, C* out, unsigned size) {
  if (const unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < size) out[i] = {in[i], 0};
}

template <class C>
__global__ void narrow(const C* in, RealOf<C>* out, unsigned size) {
  if (const unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < size) out[i] = in[i].x;
}

template <class C, size_t N>
constexpr bool FITS_A_BLOCK = N <= largest_tile(sizeof(C));

constexpr unsigned BLOCK = 256;
constexpr unsigned blocks_for(size_t threads) { return (threads - 1) / BLOCK + 1; }

template <class C, size_t NZ, size_t NY, size_t NX>
cudaError_t forward(cudaStream_t stream, const RealOf<C>* signal, C* spectrum, C* work, unsigned* arrivals) {
  constexpr size_t ROWS = NZ * NY, N = NX / 2;
  const C* pairs = reinterpret_cast<const C*>(signal);
  if constexpr (NX == 1) {
    const cudaError_t error = launch(widen<C>, blocks_for(ROWS), BLOCK, 0, stream, false, signal, work, ROWS);
    using Problem = ProblemOf<C, Kind::COMPLEX, NZ, NY, 1>;
    return error ? error : run_passes<Problem>(stream, {work, spectrum, spectrum, 1}, arrivals);
  } else if constexpr (FITS_A_BLOCK<C, N>) {
    return run_passes<ProblemOf<C, Kind::FROM_REAL, NZ, NY, N>>(stream, {pairs, spectrum, spectrum, 1}, arrivals);
  } else {
    using Problem = ProblemOf<C, Kind::COMPLEX, NZ, NY, N>;
    const cudaError_t error = run_passes<Problem>(stream, {pairs, work, work, 1}, arrivals);
    constexpr auto kernel = mirror_pairs<C, NZ, NY, N, false>;
    return error ? error : launch(kernel, blocks_for(ROWS * (N / 2 + 1)), BLOCK, 0, stream, true, work, spectrum);
  }
}

template <class C, size_t NZ, size_t NY, size_t NX>
cudaError_t inverse(cudaStream_t stream, const C* spectrum, RealOf<C>* signal, C* work, unsigned* arrivals) {
  constexpr size_t ROWS = NZ * NY, N = NX / 2;
  C* pairs = reinterpret_cast<C*>(signal);
  if constexpr (NX == 1) {
    using Problem = ProblemOf<C, Kind::COMPLEX, NZ, NY, 1>;
    const cudaError_t error = run_passes<Problem>(stream, {spectrum, work, work, -1}, arrivals);
    return error ? error : launch(narrow<C>, blocks_for(ROWS), BLOCK, 0, stream, false, work, signal, ROWS);
  } else if constexpr (FITS_A_BLOCK<C, N>) {
    return run_passes<ProblemOf<C, Kind::TO_REAL, NZ, NY, N>>(stream, {spectrum, work, pairs, -1}, arrivals);
  } else {
    constexpr auto kernel = mirror_pairs<C, NZ, NY, N, true>;
    const cudaError_t error = launch(kernel, blocks_for(ROWS * (N / 2 + 1)), BLOCK, 0, stream, false, spectrum, work);
    using Problem = ProblemOf<C, Kind::COMPLEX, NZ, NY, N>;
    return error ? error : run_passes<Problem>(stream, {work, pairs, pairs, -1}, arrivals, true);
  }
}
