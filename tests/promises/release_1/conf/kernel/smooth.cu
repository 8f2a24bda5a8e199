#include <stride.cuh>

__constant__ float weights[2];
static int step;

template <class T>
__global__ void smooth(const T* from, T* to, int n) {
  FOR_EACH(i, n) to[i] = GAIN * (weights[0] * from[i] + weights[1] * from[(i + 1) % n]);
}

template <class T>
__global__ void count_positive(const T* u, int* positive, int n, int step) {
  FOR_EACH(i, n) if (u[i] > 0) atomicAdd(positive, step);
}

void set_step(int to) { step = to; }

template <class T>
void count(cudaStream_t stream, const T* u, int* positive, int n) {
  count_positive<<<2, 32, 0, stream>>>(u, positive, n, step);
}
