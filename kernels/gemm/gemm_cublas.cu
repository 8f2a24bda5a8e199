// The vendor's product. cuBLAS's default math mode keeps float32's precision: it uses no TF32.
#include <cublas_v2.h>

static cublasHandle_t handle;

cublasStatus_t create_handle(cudaStream_t stream) {
  const cublasStatus_t status = cublasCreate(&handle);
  return status ? status : cublasSetStream(handle, stream);
}

cublasStatus_t destroy_handle() { return cublasDestroy(handle); }

// The handle has the stream already; taking it here tells the runner that the call only queues work there.
// cuBLAS is column-major, so it is asked for the transposed product, B^T A^T, which is the same memory.
template <class T>
cublasStatus_t multiply(cudaStream_t, const T* a, const T* b, T* c, int m, int n, int k) {
  const T one = 1, zero = 0;
  if constexpr (sizeof(T) == sizeof(float)) {
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, n, a, k, &zero, c, n);
  } else {
    return cublasDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, n, a, k, &zero, c, n);
  }
}
