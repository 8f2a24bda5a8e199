// Moves a slice of a row-major matrix towards shared memory, through registers, so that the loads for the
// next slice are in flight while the current one is multiplied.
#pragma once

#include "../common/pack.cuh"

// PACKED: the matrix's rows are a whole number of packs long, so every pack is aligned.
template <class T, int THREADS, int HEIGHT, int WIDTH, bool PACKED>
struct Slice {
  static constexpr int SIZE = Pack<T>::SIZE, ACROSS = WIDTH / SIZE, DOWN = THREADS / ACROSS, LOADS = HEIGHT / DOWN;
  static_assert(THREADS % ACROSS == 0 && HEIGHT % DOWN == 0, "the threads must tile the slice");
  Pack<T> held[LOADS];

  __device__ static int row(int load) { return threadIdx.x / ACROSS + load * DOWN; }
  __device__ static int col() { return threadIdx.x % ACROSS * SIZE; }

  // `own` is this thread's first element, with `rows` and `cols` of the matrix left from there on.
  // What lies outside is 0, and so adds nothing.
  __device__ void load(const T* __restrict__ own, int pitch, int rows, int cols) {
#pragma unroll
    for (int load = 0; load < LOADS; ++load) {
      const T* from = own + size_t(load * DOWN) * unsigned(pitch);
      if (PACKED) {
        held[load] = load * DOWN < rows && 0 < cols ? *as_packs(from) : Pack<T>{};
      } else {
#pragma unroll
        for (int i = 0; i < SIZE; ++i) held[load].at[i] = load * DOWN < rows && i < cols ? from[i] : T(0);
      }
    }
  }

  template <int PITCH>
  __device__ void store(T (&tile)[HEIGHT][PITCH]) const {
#pragma unroll
    for (int load = 0; load < LOADS; ++load) *as_packs(&tile[row(load)][col()]) = held[load];
  }

  template <int PITCH>
  __device__ void store_transposed(T (&tile)[WIDTH][PITCH]) const {
#pragma unroll
    for (int load = 0; load < LOADS; ++load) {
#pragma unroll
      for (int i = 0; i < SIZE; ++i) tile[col() + i][row(load)] = held[load].at[i];
    }
  }
};
