// gemm_tile's kernel, launched through the runtime API's <<<>>> instead of by the driver API.
#include "gemm_tile.cu"

template <class T>
cudaError_t launch_gemm_tile(cudaStream_t stream, unsigned tiles, const T* a, const T* b, T* c, size_t m, size_t n,
                             size_t k) {
  gemm_tile<T><<<tiles, dim3(TILE, TILE), 0, stream>>>(a, b, c, m, n, k);
  return cudaGetLastError();
}
