// A block's part of a pass: the transforms of a few lines, held in registers.
//
// Thread j of a line holds its values j, j + SPREAD, j + 2 SPREAD and so on, before and after. Shared memory only deals
// them out anew between two rounds of butterflies.
#pragma once

#include "butterflies.cuh"

struct Seat { unsigned line, j; };

// Neighbouring threads take ABREAST_IN lines side by side at the start, and ABREAST_OUT at the end: as many as are
// side by side in global memory.
template <class C, int LENGTH, int VALUES, int LINES, int ABREAST_IN, int ABREAST_OUT>
struct Tile {
  static constexpr int SPREAD = LENGTH / VALUES, THREADS = SPREAD * LINES, BANKS = 128 / sizeof(C);
  static constexpr int SHARED_BYTES = (LENGTH * LINES + THREADS + BANKS) * sizeof(C);

  __device__ static C* shared() {
    extern __shared__ uint4 memory[];
    return reinterpret_cast<C*>(memory);
  }

  __device__ static Seat seat(int abreast) {
    return {threadIdx.x / (abreast * SPREAD) * abreast + threadIdx.x % abreast, threadIdx.x / abreast % SPREAD};
  }
  __device__ static Seat first_seat() { return seat(ABREAST_IN); }
  __device__ static Seat last_seat() { return seat(SPREAD > 1 ? ABREAST_OUT : ABREAST_IN); }

  // Where a value waits in shared memory. Readers go along it, and the padding keeps the writers out of each other's
  // banks. It is linear in the bits of `at`, so all of a thread's places are constants apart.
  template <int DONE, int ABREAST>
  __device__ static unsigned place(unsigned line, unsigned at) {
    const unsigned plain = (line / ABREAST * LENGTH + at) * ABREAST + line % ABREAST;
    if (ABREAST != ABREAST_IN) return plain + line * max(BANKS / ABREAST_IN, 1);
    constexpr int RUN = ABREAST * DONE, PERIOD = RUN * VALUES > BANKS ? RUN * VALUES : BANKS;
    return RUN < BANKS ? plain + plain / PERIOD * RUN : plain;
  }

  // The line holds the k-th values of transforms of length EARLIER, which earlier passes have made.
  template <size_t EARLIER, int DONE = 1>
  __device__ __forceinline__ static void transform(C (&values)[VALUES], unsigned k) {
    if constexpr (DONE >= SPREAD) {
      butterflies<EARLIER * SPREAD, DONE / SPREAD>(values, k + EARLIER * last_seat().j);
    } else {
      constexpr int ABREAST = DONE * VALUES >= SPREAD ? ABREAST_OUT : ABREAST_IN;
      const Seat old = first_seat(), next = seat(ABREAST);
      const unsigned low = old.j % DONE;
      butterflies<EARLIER * DONE, 1>(values, k + EARLIER * low);

      C* to = shared() + place<DONE, ABREAST>(old.line, (old.j - low) * VALUES + low);
      const C* from = shared() + place<DONE, ABREAST>(next.line, next.j);
      if (DONE > 1) __syncthreads();
#pragma unroll
      for (int i = 0; i < VALUES; ++i) to[place<DONE, ABREAST>(0, i * DONE)] = values[i];
      __syncthreads();
#pragma unroll
      for (int i = 0; i < VALUES; ++i) values[i] = from[place<DONE, ABREAST>(0, i * SPREAD)];
      transform<EARLIER, DONE * VALUES>(values, k);
    }
  }
};
