// Splits float32 factors into two float16 planes each, and finds out whether those can stand for them.
//
// A line (a row of A, a column of B) is scaled by a power of two that brings its largest value just under 2^15. The
// high plane has each value rounded to float16, and the low one what that lost: 23 bits in all, down to FAINT.
//
// A line's score is its STRONG values, less four times its FAINT ones. If a row's and a column's add up to k or more,
// strong values meet so often that what the faint ones lose is below 2^-26 of the sum of the terms' sizes.
#pragma once

#include <cuda_fp16.h>
#include <limits.h>

#include "../../common/cluster.cuh"
#include "../../common/pack.cuh"
#include "../../common/warp.cuh"

constexpr int SPLIT_THREADS = 512, LINES = 32, SPLIT_STRIDE = SPLIT_THREADS * 4 / LINES, UNROLL = 8, MOST_PARTS = 8;
constexpr float STRONG = 0x1p7f, FAINT = 0x1p-2f;

// A split factor. A plane's rows are whole 128-byte lines.
struct Planes {
  __half* values;
  // For each line, the power of two that undoes its scale; and for each LINES lines, their least score.
  int *exponents, *scores;
};

// From the bits of a line's largest size.
struct Scale {
  static constexpr int LEAST = 15, INFINITE = 255, UNSCALED = 127 + 14;
  int largest;

  __device__ bool exists() const { return largest >> 23 >= LEAST && largest >> 23 < INFINITE; }
  __device__ int exponent() const { return exists() ? (largest >> 23) - UNSCALED : 0; }
  __device__ float factor() const { return __int_as_float((127 - exponent()) << 23); }
};

// What a cluster finds out about its lines.
struct Findings {
  int largest[LINES], score[LINES];
};

// A thread's four neighbours in a row. They lie in one line of A, or in four lines of B.
template <bool IS_A, bool PACKED>
struct Quartet {
  static constexpr int OWN_LINES = IS_A ? 1 : 4, SIDE_BY_SIDE = IS_A ? SPLIT_THREADS / LINES : LINES / 4;
  // Where the first is, and how much of k the thread has from there on.
  int row, col, length;

  __device__ static int line() { return IS_A ? threadIdx.x / SIDE_BY_SIDE : threadIdx.x % SIDE_BY_SIDE * 4; }
  __device__ static int depth() { return IS_A ? threadIdx.x % SIDE_BY_SIDE * 4 : threadIdx.x / SIDE_BY_SIDE; }
  __device__ static size_t stride(unsigned pitch) { return size_t(SPLIT_STRIDE) * (IS_A ? 1 : pitch); }

  __device__ Quartet(int first_line, int lines, int start, int span)
      : row(IS_A ? first_line + line() : start + depth()),
        col(IS_A ? start + depth() : first_line + line()),
        length(first_line + line() < lines ? span - depth() : 0) {}

  // UNROLL of them are read before the first is used.
  template <class Visit>
  __device__ void for_each(const float* __restrict__ x, int cols, Visit visit) const {
    x += size_t(row) * cols + col;
#pragma unroll 1
    for (int left = length; left > 0; left -= UNROLL * SPLIT_STRIDE) {
      Pack<float> held[UNROLL];
#pragma unroll
      for (int i = 0; i < UNROLL; ++i, x += stride(cols)) {
        if (left <= i * SPLIT_STRIDE) continue;
        if (PACKED) held[i] = *as_packs(x);
        const int in_the_row = IS_A ? left - i * SPLIT_STRIDE : cols - col;
#pragma unroll
        for (int j = 0; j < 4 && !PACKED; ++j) held[i].at[j] = j < in_the_row ? x[j] : 0;
      }
#pragma unroll
      for (int i = 0; i < UNROLL; ++i) {
        if (left > i * SPLIT_STRIDE) visit(held[i]);
      }
    }
  }

  // Combines the values of the warp's lanes that share a line, and has one of them hand the result on.
  template <class Combine, class HandOn>
  __device__ static void reduce(int (&own)[OWN_LINES], Combine combine, HandOn hand_on) {
#pragma unroll
    for (int j = 0; j < OWN_LINES; ++j) {
      for (int distance = IS_A ? 1 : SIDE_BY_SIDE; distance < (IS_A ? SIDE_BY_SIDE : WARP); distance *= 2) {
        own[j] = combine(own[j], __shfl_xor_sync(ALL_LANES, own[j], distance));
      }
      if (IS_A ? depth() == 0 : lane_id() < SIDE_BY_SIDE) hand_on(line() + j, own[j]);
    }
  }
};

// The blocks of a cluster share k. Each reads its part twice, the second time from a cache.
template <bool IS_A, bool PACKED>
__device__ void split_lines(const float* __restrict__ x, Planes planes, int rows, int cols, int group, int span,
                            Findings& found) {
  using Own = Quartet<IS_A, PACKED>;
  const int k = IS_A ? cols : rows, part = __clusterRelativeBlockRank(), parts = __clusterSizeInBlocks();
  const Own own(group * LINES, IS_A ? rows : cols, part * span, min(span, k - part * span));

  int largest[Own::OWN_LINES] = {};
  own.for_each(x, cols, [&](const Pack<float>& values) {
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      largest[j % Own::OWN_LINES] = max(largest[j % Own::OWN_LINES], __float_as_int(values.at[j]) & INT_MAX);
    }
  });
  __syncthreads();
  Own::reduce(largest, [](int a, int b) { return max(a, b); },
              [&](int line, int value) { atomicMax(&found.largest[line], value); });
  sync_cluster();

  __shared__ Scale scales[LINES];
  if (threadIdx.x < LINES) {
    int most = 0;
#pragma unroll
    for (int other = 0; other < MOST_PARTS; ++other) {
      if (other < parts) most = max(most, in_block(other, &found)->largest[threadIdx.x]);
    }
    scales[threadIdx.x] = {most};
  }
  __syncthreads();

  float factors[Own::OWN_LINES];
#pragma unroll
  for (int j = 0; j < Own::OWN_LINES; ++j) factors[j] = scales[Own::line() + j].factor();
  const unsigned pitch = (cols + 63u) / 64 * 64;
  __half* to = planes.values + size_t(own.row) * pitch + own.col;
  int score[Own::OWN_LINES] = {};
  own.for_each(x, cols, [&](const Pack<float>& values) {
    struct alignas(8) { __half2 at[2]; } high, low;
    float scaled[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const float size = fabsf(scaled[j] = values.at[j] * factors[j % Own::OWN_LINES]);
      score[j % Own::OWN_LINES] += size >= STRONG ? 1 : size < FAINT && values.at[j] != 0 ? -4 : 0;
    }
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      high.at[j] = __floats2half2_rn(scaled[2 * j], scaled[2 * j + 1]);
      const float2 kept = __half22float2(high.at[j]);
      low.at[j] = __floats2half2_rn(scaled[2 * j] - kept.x, scaled[2 * j + 1] - kept.y);
    }
    *reinterpret_cast<uint2*>(to) = *reinterpret_cast<uint2*>(&high);
    *reinterpret_cast<uint2*>(to + size_t(rows) * pitch) = *reinterpret_cast<uint2*>(&low);
    to += Own::stride(pitch);
  });
  Own::reduce(score, [](int a, int b) { return a + b; },
              [&](int line, int value) { atomicAdd(&found.score[line], value); });
  __syncthreads();
  if (part > 0 && threadIdx.x < LINES) atomicAdd(&in_block(0, &found)->score[threadIdx.x], found.score[threadIdx.x]);
  sync_cluster();

  if (part > 0 || threadIdx.x >= LINES) return;
  // A line of zeros loses nothing. One with no scale holds an infinity, a NaN, or only values near float32's least.
  const Scale scale = scales[threadIdx.x];
  const int least = __reduce_min_sync(ALL_LANES, !scale.largest ? k : scale.exists() ? found.score[threadIdx.x] : -k);
  planes.exponents[group * LINES + threadIdx.x] = scale.exponent();
  if (threadIdx.x == 0) planes.scores[group] = least;
}

// A cluster takes LINES lines, and each of its blocks `span` of k.
template <bool PACKED>
__global__ void __launch_bounds__(SPLIT_THREADS, PACKED ? 2 : 1)
    split(const float* __restrict__ a, const float* __restrict__ b, Planes of_a, Planes of_b, int m, int n, int k,
          int span) {
  __shared__ Findings found;
  if (threadIdx.x < LINES) found.largest[threadIdx.x] = found.score[threadIdx.x] = 0;
  const int group = __clusterIdx().x, groups_of_b = (n - 1) / LINES + 1;
  if (group < groups_of_b) {
    split_lines<false, PACKED>(b, of_b, k, n, group, span, found);
  } else {
    split_lines<true, PACKED>(a, of_a, m, k, group - groups_of_b, span, found);
  }
}

// A whole warp calls it. A further quarter of k rules out sparse factors, of whose few terms float32 rounds less.
__device__ inline bool planes_suffice(Planes of_a, Planes of_b, int m, int n, int k) {
  int of_rows = INT_MAX, of_cols = INT_MAX;
#pragma unroll 4
  for (int group = lane_id(); group <= (max(m, n) - 1) / LINES; group += WARP) {
    if (group <= (m - 1) / LINES) of_rows = min(of_rows, of_a.scores[group]);
    if (group <= (n - 1) / LINES) of_cols = min(of_cols, of_b.scores[group]);
  }
  return __reduce_min_sync(ALL_LANES, of_rows) + __reduce_min_sync(ALL_LANES, of_cols) >= k + k / 4;
}
