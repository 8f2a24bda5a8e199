// The little of the driver's API that host code needs for tensor maps, whether it links it or looks it up.
#include <cuda.h>

#include "host.h"

namespace emu {
namespace {

constexpr u32 UNIT_BYTES = 16, MOST_IN_A_BOX = 256, MAP_ALIGNMENT = 64;
// By CUtensorMapDataType and CUtensorMapSwizzle. Later values of either are Blackwell's.
constexpr u32 ELEMENT_BYTES[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4}, SWIZZLE_BYTES[] = {0, 32, 64, 128};

template <class T, size_t count>
constexpr size_t length_of(const T (&)[count]) {
  return count;
}

CUresult lacks(const char* what) { return emu_missing(what), CUDA_ERROR_NOT_SUPPORTED; }

}  // namespace

extern "C" {

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }

// It refuses what a driver refuses.
CUresult cuTensorMapEncodeTiled(CUtensorMap* encoded, CUtensorMapDataType type, u32 rank, void* address,
                                const cuuint64_t* extents, const cuuint64_t* strides, const u32* box, const u32* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill fill) {
  if (type >= length_of(ELEMENT_BYTES) || swizzle >= length_of(SWIZZLE_BYTES)) return lacks("Blackwell's tensor maps");
  if (interleave || fill) return lacks("tensor maps that interleave, or that fill with NaN");
  TensorMap map{"tensor", u64(address), {}, {}, {1, 1, 1, 1, 1}, rank, ELEMENT_BYTES[type], SWIZZLE_BYTES[swizzle]};
  bool is_valid = encoded && u64(encoded) % MAP_ALIGNMENT == 0 && rank - 1 < MOST_DIMS && map.address % UNIT_BYTES == 0;
  for (u32 dim = 0; is_valid && dim < rank; ++dim) {
    is_valid = extents[dim] - 1 < 1ull << 32 && box[dim] - 1 < MOST_IN_A_BOX && steps[dim] - 1 < 8;
    if (dim && steps[dim] > 1) return lacks("tensor maps that skip elements");
    if (dim)
      map.strides[dim - 1] = strides[dim - 1], is_valid &= !(strides[dim - 1] % UNIT_BYTES || strides[dim - 1] >> 40);
    map.last[dim] = extents[dim] - 1, map.box[dim] = box[dim];
  }
  const u32 row_bytes = map.box[0] * map.element_bytes;
  if (!is_valid || row_bytes % UNIT_BYTES || (map.swizzle && row_bytes > map.swizzle)) return CUDA_ERROR_INVALID_VALUE;
  memset(encoded, 0, sizeof *encoded), memcpy(encoded, &map, sizeof map);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  return *name = error ? "CUDA_ERROR_INVALID_VALUE" : "CUDA_SUCCESS", CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  return *text = error ? "invalid argument" : "no error", CUDA_SUCCESS;
}

// Toolkits declare these two differently, or not at all, so they get their names only as they are linked.
cudaError_t look_up(const char* name, void** function, u64, int* status) asm("cudaGetDriverEntryPoint");
cudaError_t look_up_as_of(const char* name, void** function, u32, u64,
                          int* status) asm("cudaGetDriverEntryPointByVersion");

cudaError_t look_up(const char* name, void** function, u64, int* status) {
  const struct {
    const char* name;
    void* function;
  } known[] = {{"cuTensorMapEncodeTiled", reinterpret_cast<void*>(cuTensorMapEncodeTiled)},
               {"cuGetErrorName", reinterpret_cast<void*>(cuGetErrorName)},
               {"cuGetErrorString", reinterpret_cast<void*>(cuGetErrorString)}};
  if (status) *status = 0;
  for (const auto& entry : known) {
    if (!strcmp(name, entry.name)) return *function = entry.function, cudaSuccess;
  }
  return emu_missing(name);
}

cudaError_t look_up_as_of(const char* name, void** function, u32, u64 flags, int* status) {
  return look_up(name, function, flags, status);
}

}  // extern "C"
}  // namespace emu
