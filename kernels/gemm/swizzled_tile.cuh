// A slice of a row-major matrix in shared memory, filled by asynchronous copies.
//
// Columns are permuted within each 128-byte line, so that a warp reads down the rows with no bank conflict.
// Padding would do that too, but it takes room and makes the copies straddle lines.
#pragma once

#include "../common/async_copy.cuh"

constexpr int LINE_BYTES = 128;

// Every ROWS_ALIKE rows, runs of RUN columns move on to other banks.
template <class T, int HEIGHT, int WIDTH, int ROWS_ALIKE, int RUN>
struct SwizzledTile {
  static constexpr int LINE = WIDTH * sizeof(T) < LINE_BYTES ? WIDTH : LINE_BYTES / sizeof(T);
  T elements[HEIGHT * WIDTH];

  __device__ static unsigned place(unsigned row, unsigned col) {
    return (row * WIDTH + (col ^ (row / ROWS_ALIKE * RUN % LINE))) * sizeof(T);
  }

  // The element `down` and `along` from a thread's own place, whose row and column share no bit with them.
  // They are constants, so split like this they cost no register each.
  template <class As>
  __device__ As& at(unsigned own, int down, int along) {
    const unsigned offset = place(down, along), in_line = offset % (LINE * sizeof(T));
    return *reinterpret_cast<As*>(reinterpret_cast<char*>(elements) + (own ^ in_line) + (offset - in_line));
  }

  // Starts one of PARTS parts of the copy. `corner` has `rows` and `cols` of the matrix left from there on; what
  // lies outside is 0, and so adds nothing. PACKED: the matrix's rows are a whole number of packs long.
  template <int THREADS, int PARTS, bool PACKED>
  __device__ void fetch(int part, const T* corner, unsigned pitch, int rows, int cols) {
    constexpr int SIZE = PACKED ? Pack<T>::SIZE : 1, ACROSS = WIDTH / SIZE;
    constexpr int COPIES = (HEIGHT * ACROSS + THREADS - 1) / THREADS;
    if (HEIGHT * ACROSS < THREADS && threadIdx.x >= HEIGHT * ACROSS) return;
    const int top = threadIdx.x / ACROSS, left = threadIdx.x % ACROSS * SIZE;
    corner += size_t(top) * pitch + left;
#pragma unroll
    for (int copy = 0; copy < COPIES; ++copy) {
      if (copy * PARTS / COPIES != part) continue;
      const int down = copy * THREADS / ACROSS, along = copy * THREADS % ACROSS * SIZE;
      const bool inside = down < rows - top && along < cols - left;
      T* to = &at<T>(place(top, left), down, along);
      const T* from = corner + size_t(down) * pitch + along;
      if constexpr (PACKED) {
        copy_async(as_packs(to), as_packs(from), inside);
      } else {
        copy_async(to, from, inside);
      }
    }
  }
};
