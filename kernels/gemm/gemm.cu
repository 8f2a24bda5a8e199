// The tuned product is one of these. gemm.yaml says which.
#include "gemm_cores.cuh"
#include "gemm_mma.cu"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ == 900
#include "gemm_tensor.cuh"
#include "hopper/gemm_split.cuh"
#include "hopper/gemm_wgmma.cuh"
#endif
