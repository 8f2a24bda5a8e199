// For the emulator: stand-ins for PyTorch's streams, device guards and checks of CUDA's errors.
#pragma once

#include <ATen/Context.h>
#include <c10/core/DeviceGuard.h>
#include <c10/util/Exception.h>
#include <cuda_runtime_api.h>

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#endif

#define C10_CUDA_CHECK(call)                                                              \
  do {                                                                                    \
    const cudaError_t c10_error = (call);                                                 \
    TORCH_CHECK(c10_error == cudaSuccess, "CUDA error: ", cudaGetErrorString(c10_error)); \
  } while (0)
#define AT_CUDA_CHECK(call) C10_CUDA_CHECK(call)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define TORCH_CUDABLAS_CHECK(call) TORCH_CHECK((call) == 0, "cuBLAS error")

// Inline, so that a CUDA build of PyTorch does not lend its own functions of these names.
namespace c10::cuda {
inline namespace emulated {

// All of them are the default stream, so nothing among them races.
struct CUDAStream {
  cudaStream_t stream() const { return nullptr; }
  operator cudaStream_t() const { return nullptr; }
  DeviceIndex device_index() const { return 0; }
  bool query() const { return true; }
  void synchronize() const { cudaStreamSynchronize(nullptr); }
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromPool(bool = false, DeviceIndex = -1) { return {}; }
inline void setCurrentCUDAStream(CUDAStream) {}
inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count() { return 1; }
inline void set_device(DeviceIndex) {}
inline void device_synchronize() { cudaDeviceSynchronize(); }

struct CUDAGuard {
  template <class... Any>
  explicit CUDAGuard(const Any&...) {}
  void set_device(Device) {}
  void set_index(DeviceIndex) {}
};
using OptionalCUDAGuard = CUDAGuard;
using CUDAStreamGuard = CUDAGuard;

}  // namespace emulated
}  // namespace c10::cuda

namespace at::cuda {
using namespace c10::cuda;
inline namespace emulated_properties {

inline cudaDeviceProp* getDeviceProperties(c10::DeviceIndex) {
  static cudaDeviceProp properties;
  return cudaGetDeviceProperties(&properties, 0), &properties;
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(0); }
inline int warp_size() { return 32; }
inline bool is_available() { return true; }

#if __has_include(<cublas_v2.h>)
inline cublasHandle_t getCurrentCUDABlasHandle() {
  cublasHandle_t handle = nullptr;
  return cublasCreate(&handle), handle;
}
#endif

}  // namespace emulated_properties
}  // namespace at::cuda
