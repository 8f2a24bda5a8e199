// The end of a product that was cut into spans of k. It adds their sums in order, so every run gives the same bits.
#pragma once

template <class Sum, class T>
__global__ void add_spans(const Sum* __restrict__ partials, T* __restrict__ c, int count, int spans) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  Sum sum = 0;
#pragma unroll 16
  for (int span = 0; span < spans; ++span) sum += partials[size_t(span) * count + i];
  c[i] = sum;
}
