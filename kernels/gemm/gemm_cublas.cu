// The vendor's product. cuBLAS's default math mode keeps float32's precision: it uses no TF32.
#include <cublas_v2.h>

#include <type_traits>

static cublasHandle_t handle;

cublasStatus_t create_handle(cudaStream_t stream) {
  cublasStatus_t status = cublasCreate(&handle);
  // Otherwise it may add the parts of a split k in 16 bits.
  if (!status) status = cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  return status ? status : cublasSetStream(handle, stream);
}

cublasStatus_t destroy_handle() { return cublasDestroy(handle); }

// The handle has the stream already; taking it here tells the runner that the call only queues work there.
// cuBLAS is column-major, so it is asked for the transposed product, B^T A^T, which is the same memory.
template <class T>
cublasStatus_t multiply(cudaStream_t, const T* a, const T* b, T* c, int m, int n, int k) {
  const std::conditional_t<sizeof(T) == 2, float, T> one = 1, zero = 0;
  if constexpr (sizeof(T) == 2) {
    const cudaDataType type = std::is_same_v<T, __half> ? CUDA_R_16F : CUDA_R_16BF;
    return cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, type, n, a, type, k, &zero, c, type, n,
                        CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  } else if constexpr (sizeof(T) == sizeof(float)) {
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, n, a, k, &zero, c, n);
  } else {
    return cublasDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, n, a, k, &zero, c, n);
  }
}
