// A row belongs to `lanes` threads, in one warp or several. They hold LOADS runs of WIDTH values each, so a row that
// fits is read once. A longer one is summed a stretch at a time, and all but the last stretch are read again.
#include <float.h>

#include "../common/warp.cuh"

template <class T, int WIDTH>
struct alignas(WIDTH * sizeof(T)) Run {
  T at[WIDTH];
};

// The sum of exp(value - most). `most` stays finite, so that masked values give terms of 0 and not NaN.
struct Partial {
  float most = -FLT_MAX, total = 0;
};

__device__ Partial across_the_warp(Partial own) {
  float most = own.most;
  for (int distance = WARP / 2; distance > 0; distance /= 2) {
    most = fmaxf(most, __shfl_xor_sync(ALL_LANES, most, distance));
  }
  return {most, warp_sum(own.total * __expf(own.most - most))};
}

__device__ Partial across_warps(Partial own, int warps) {
  __shared__ float mosts[WARP], totals[WARP];
  own = across_the_warp(own);
  if (lane_id() == 0) mosts[warp_id()] = own.most, totals[warp_id()] = own.total;
  __syncthreads();
  const int other = warp_id() / warps * warps + lane_id();
  return across_the_warp(lane_id() < warps ? Partial{mosts[other], totals[other]} : Partial{});
}

template <class T, int WIDTH, int LOADS>
__global__ void __launch_bounds__(1024) softmax(const T* __restrict__ x, T* __restrict__ y, size_t rows, int cols,
                                                int lanes) {
  const size_t row = size_t(blockIdx.x) * (blockDim.x / lanes) + threadIdx.x / lanes;
  const auto* in = reinterpret_cast<const Run<T, WIDTH>*>(x + row * cols);
  auto* out = reinterpret_cast<Run<T, WIDTH>*>(y + row * cols);
  const int runs = row < rows ? cols / WIDTH : 0, stretch = lanes * LOADS;

  Run<T, WIDTH> held[LOADS] = {};
  const auto load = [&](int first) {
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      if (first + k * lanes < runs) held[k] = in[first + k * lanes];
    }
  };
  const auto for_each_held = [&](int first, auto act) {
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      if (first + k * lanes >= runs) continue;
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) act(held[k].at[i]);
    }
  };

  Partial sum;
  int first = threadIdx.x % lanes;
  for (;; first += stretch) {
    load(first);
    float most = sum.most;
    for_each_held(first, [&](T value) { most = fmaxf(most, float(value)); });
    sum = {most, sum.total * __expf(sum.most - most)};
    for_each_held(first, [&](T value) { sum.total += __expf(float(value) - most); });
    if (runs - first <= stretch) break;
  }
  sum = lanes == WARP ? across_the_warp(sum) : across_warps(sum, lanes / WARP);

  const float scale = 1 / sum.total;
  for (;;) {
    for_each_held(first, [&](T& value) { value = T(__expf(float(value) - sum.most) * scale); });
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      if (first + k * lanes < runs) out[first + k * lanes] = held[k];
    }
    // Backwards, as what was read last is likeliest to be in L2 still.
    if ((first -= stretch) < 0) break;
    load(first);
  }
}
