// The end of a product that was cut into spans of k. It adds their sums in order, so every run gives the same bits.
#pragma once

template <class T, int WIDTH>
struct alignas(WIDTH * sizeof(T)) SideBySide { T at[WIDTH]; };

// A thread takes WIDTH neighbours, and `count` is a multiple of that. With SPANS fixed, its loads wait together.
template <class Sum, class T, int SPANS, int WIDTH>
__global__ void add_spans(const Sum* __restrict__ partials, T* __restrict__ c, int count) {
  const int first = (blockIdx.x * blockDim.x + threadIdx.x) * WIDTH;
  if (first >= count) return;
  Sum sums[WIDTH] = {};
#pragma unroll 32
  for (int span = 0; span < SPANS; ++span) {
    const auto part = *reinterpret_cast<const SideBySide<Sum, WIDTH>*>(partials + size_t(span) * count + first);
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) sums[i] += part.at[i];
  }
  SideBySide<T, WIDTH> narrowed;
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) narrowed.at[i] = sums[i];
  *reinterpret_cast<SideBySide<T, WIDTH>*>(c + first) = narrowed;
}
