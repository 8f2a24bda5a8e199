// A row stays in registers between its one read and its one write, and each value's exponential is taken once.
//
// A short row belongs to a few lanes or warps, and a long one to a team of blocks. Only what outgrows the registers of
// the whole GPU is read again.
#include <math.h>

#include "../common/pack.cuh"
#include "partial.cuh"

// A thread's LOADS packs of a row, LANES packs apart. Unless rows are ALIGNED, one may start and end inside a pack.
template <class T, int LOADS, int LANES, bool ALIGNED>
struct Share {
  static constexpr int SIZE = Pack<T>::SIZE, STEP = LANES * SIZE;
  // Where its first pack is in the matrix, and where the row starts and ends, counted from there.
  size_t place;
  int start, end;
  float terms[LOADS][SIZE];
  Partial sum;

  __device__ Share(size_t row, int cols, int pack) {
    start = (ALIGNED ? 0 : row * cols % SIZE) - pack * SIZE, end = start + cols;
    place = row * cols - start;
  }

  __device__ bool has_all(int at) const { return (ALIGNED || at >= start) && at + SIZE <= end; }
  __device__ bool has(int at) const { return !ALIGNED && at >= start && at < end; }

  __device__ void prefetch(const T* x) const {
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      if (has_all(k * STEP)) asm volatile("prefetch.global.L2 [%0];" ::"l"(x + place + k * STEP));
    }
  }

  // FOR_THE_LAST_TIME lets L2 drop these lines before those that were prefetched.
  template <bool FOR_THE_LAST_TIME = false>
  __device__ void read(const T* __restrict__ x) {
    Pack<T> held[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
#pragma unroll
      for (T& value : held[k].at) value = T(-INFINITY);
      if (!has_all(k * STEP)) continue;
      if constexpr (FOR_THE_LAST_TIME) {
        *reinterpret_cast<uint4*>(held + k) = __ldcs(reinterpret_cast<const uint4*>(x + place + k * STEP));
      } else {
        held[k] = *as_packs(x + place + k * STEP);
      }
    }
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
#pragma unroll
      for (int i = 0; i < SIZE; ++i) terms[k][i] = held[k].at[i];
      if (has_all(k * STEP) || k * STEP >= end) continue;
#pragma unroll
      for (int i = 0; i < SIZE; ++i) {
        if (has(k * STEP + i)) terms[k][i] = x[place + k * STEP + i];
      }
    }
#pragma unroll
    for (int i = 0; i < LOADS * SIZE; ++i) sum.most = fmaxf(sum.most, terms[i / SIZE][i % SIZE]);
#pragma unroll
    for (int i = 0; i < LOADS * SIZE; ++i) {
      float& term = terms[i / SIZE][i % SIZE];
      sum.total += term = quick_exp(term - sum.most);
    }
  }

  __device__ void write(T* __restrict__ y, Partial of_row) const {
    const float scale = __fdividef(quick_exp(sum.most - of_row.most), of_row.total);
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      Pack<T> pack;
#pragma unroll
      for (int i = 0; i < SIZE; ++i) pack.at[i] = T(terms[k][i] * scale);
      if (has_all(k * STEP)) {
        *as_packs(y + place + k * STEP) = pack;
      } else if (k * STEP < end) {
#pragma unroll
        for (int i = 0; i < SIZE; ++i) {
          if (has(k * STEP + i)) y[place + k * STEP + i] = pack.at[i];
        }
      }
    }
  }
};

template <class T, int LOADS, int LANES, bool ALIGNED>
__global__ void __launch_bounds__(1024) softmax(const T* __restrict__ x, T* __restrict__ y, size_t rows, int cols) {
  const size_t row = size_t(blockIdx.x) * (blockDim.x / LANES) + threadIdx.x / LANES;
  Share<T, LOADS, LANES, ALIGNED> share(row, row < rows ? cols : 0, threadIdx.x % LANES);
  share.read(x);
  share.write(y, across_threads<LANES>(share.sum));
}

// The launch is cooperative, so the blocks of a team can wait for each other. Each takes `stretches` of every row.
template <class T, int LOADS, int LANES, bool ALIGNED>
__global__ void __launch_bounds__(LANES, 2)
    softmax_in_teams(const T* __restrict__ x, T* __restrict__ y, unsigned long long* posts, size_t rows, int cols,
                     int members, int stretches) {
  const int member = blockIdx.x % members, teams = gridDim.x / members;
  const auto share_of = [&](size_t row, int stretch) {
    return Share<T, LOADS, LANES, ALIGNED>(row, cols, (stretch * members + member) * LANES * LOADS + threadIdx.x);
  };
  for (size_t row = blockIdx.x / members; row < rows; row += teams) {
    Partial sum;
    for (int stretch = 1; stretch < stretches; ++stretch) {
      auto passing = share_of(row, stretch);
      passing.read(x);
      sum = sum + passing.sum;
    }
    auto kept = share_of(row, 0);
    kept.template read<true>(x);
    // The next row is on its way while the team waits.
    if (row + teams < rows) share_of(row + teams, 0).prefetch(x);
    sum = across_blocks(across_threads<LANES>(sum + kept.sum), posts + row * members, member, members);
    kept.write(y, sum);
    // Backwards, as what was read last is likeliest to be in L2 still.
    for (int stretch = stretches - 1; stretch > 0; --stretch) {
      auto again = share_of(row, stretch);
      again.read(x);
      again.write(y, sum);
    }
  }
}
