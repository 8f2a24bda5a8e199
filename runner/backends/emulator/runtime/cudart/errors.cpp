// The last error, and the names of those that the stand-in gives.
#include "host.h"

namespace emu {
namespace {

cudaError_t last_error;

struct Wording {
  cudaError_t error;
  const char *name, *text;
};

#define WORDING(error, text) {error, #error, text}
const Wording WORDINGS[] = {
    WORDING(cudaSuccess, "no error"),
    WORDING(cudaErrorInvalidValue, "invalid argument"),
    WORDING(cudaErrorMemoryAllocation, "out of memory"),
    WORDING(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    WORDING(cudaErrorInvalidSymbol, "invalid device symbol"),
    WORDING(cudaErrorInvalidDeviceFunction, "invalid device function"),
    WORDING(cudaErrorInvalidDevice, "invalid device ordinal"),
    WORDING(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
    WORDING(cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"),
    WORDING(cudaErrorNotSupported, "operation not supported"),
    WORDING(cudaErrorInvalidClusterSize, "the cluster's size does not suit the kernel or the grid"),
};

Wording wording_of(cudaError_t error) {
  for (const Wording& each : WORDINGS) {
    if (each.error == error) return each;
  }
  return {error, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

cudaError_t noted(int error) {
  if (error == ABANDON) emu_abandon_call(), error = cudaErrorNotSupported;
  return error ? last_error = cudaError_t(error) : cudaSuccess;
}

extern "C" {

cudaError_t emu_missing(const char* name) { return noted(host().fail(Failure::unsupported, name)); }

cudaError_t cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorName(cudaError_t error) { return wording_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return wording_of(error).text; }

cudaError_t cudaGetLastError() {
  const cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

}  // extern "C"
}  // namespace emu
