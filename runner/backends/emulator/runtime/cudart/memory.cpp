// Allocations, copies and fills.
#include "host.h"

namespace emu {
namespace {

cudaError_t allocate(void** pointer, const char* name, size_t bytes, bool is_mapped) {
  const bool fits = bytes <= host().memory_bytes;
  *pointer = bytes && fits ? reinterpret_cast<void*>(emu_allocate(name, bytes, Owner::host_code, is_mapped)) : nullptr;
  return noted(*pointer || !bytes ? cudaSuccess : cudaErrorMemoryAllocation);
}

// Null if it should be the device's, and is not.
void* bytes_at(const void* pointer, size_t bytes, bool must_be_device, bool is_written) {
  if (const char* race = emu_queue_copy(u64(pointer), bytes, is_written)) noted(host().fail(Failure::wrong, race));
  if (u8* found = emu_host_bytes(u64(pointer), bytes, is_written)) return found;
  if (const char* stray = emu_describe_stray(u64(pointer), bytes)) {
    char message[320];
    snprintf(message, sizeof message, "a copy or a fill %s %s", is_written ? "writes" : "reads", stray);
    noted(host().fail(Failure::wrong, message));
  }
  return must_be_device ? nullptr : const_cast<void*>(pointer);
}

// Null, with the error noted, unless the bytes are within the variable.
u8* in_variable(const void* handle, size_t offset, size_t bytes) {
  const Symbol* symbol = registered(handle);
  u64 address;
  if (!symbol) return noted(cudaErrorInvalidSymbol), nullptr;
  if (offset + bytes > symbol->bytes) return noted(cudaErrorInvalidValue), nullptr;
  return noted(host().locate(symbol->name, false, &address)) ? nullptr : reinterpret_cast<u8*>(address + offset);
}

cudaError_t awaited(cudaError_t error) { return emu_synchronize(0), error; }

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return allocate(pointer, "memory from cudaMalloc", bytes, false);
}
cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t) { return cudaMalloc(pointer, bytes); }
cudaError_t cudaMallocHost(void** pointer, size_t bytes) { return allocate(pointer, "pinned memory", bytes, true); }
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned) { return cudaMallocHost(pointer, bytes); }
cudaError_t cudaHostGetDevicePointer(void** device, void* pointer, unsigned) { return *device = pointer, cudaSuccess; }

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned) {
  return allocate(pointer, "managed memory", bytes, true);
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return cudaMalloc(pointer, (*pitch = (width + 511) / 512 * 512) * height);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t) {
  return noted(!pointer || emu_release(u64(pointer), Owner::host_code) ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaFree(void* pointer) { return emu_synchronize_all(), cudaFreeAsync(pointer, nullptr); }
cudaError_t cudaFreeHost(void* pointer) { return cudaFree(pointer); }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return *free = *total = host().memory_bytes, cudaSuccess; }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  void *given = const_cast<void*>(pointer), *found = emu_host_bytes(u64(pointer), 1, false);
  *attributes = {};
  attributes->type = !found           ? cudaMemoryTypeUnregistered
                     : found == given ? cudaMemoryTypeManaged
                                      : cudaMemoryTypeDevice;
  attributes->devicePointer = found ? given : nullptr,
  attributes->hostPointer = found && found != given ? nullptr : given;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  if (!bytes) return cudaSuccess;
  const bool within = kind == cudaMemcpyDeviceToDevice, to_pageable = !emu_host_bytes(u64(to), bytes, false);
  // The host may act on these values, and so can be followed no further.
  if (to_pageable && emu_is_stale(u64(from))) noted(host().fail(Failure::none, ""));
  emu_queue_on(u64(stream));
  from = bytes_at(from, bytes, within || kind == cudaMemcpyDeviceToHost, false);
  to = bytes_at(to, bytes, within || kind == cudaMemcpyHostToDevice, true);
  if (to_pageable) emu_synchronize(u64(stream));
  return to && from ? (memmove(to, from, bytes), cudaSuccess) : noted(cudaErrorInvalidValue);
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  if (!bytes) return cudaSuccess;
  emu_queue_on(u64(stream));
  to = bytes_at(to, bytes, true, true);
  return to ? (memset(to, byte, bytes), cudaSuccess) : noted(cudaErrorInvalidValue);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  cudaError_t error = cudaSuccess;
  for (size_t row = 0; row < height && !error; ++row) {
    error = cudaMemcpyAsync(static_cast<u8*>(to) + row * to_pitch, static_cast<const u8*>(from) + row * from_pitch,
                            width, kind, stream);
  }
  return error;
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height, cudaStream_t stream) {
  cudaError_t error = cudaSuccess;
  for (size_t row = 0; row < height && !error; ++row)
    error = cudaMemsetAsync(static_cast<u8*>(to) + row * pitch, byte, width, stream);
  return error;
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return (*address = in_variable(symbol, 0, 0)) ? cudaSuccess : cudaPeekAtLastError();
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return registered(symbol) ? (*bytes = registered(symbol)->bytes, cudaSuccess) : noted(cudaErrorInvalidSymbol);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  void* to = in_variable(symbol, offset, bytes);
  return to ? cudaMemcpyAsync(to, from, bytes, kind, stream) : cudaPeekAtLastError();
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  const void* from = in_variable(symbol, offset, bytes);
  return from ? cudaMemcpyAsync(to, from, bytes, kind, stream) : cudaPeekAtLastError();
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return awaited(cudaMemcpyAsync(to, from, bytes, kind, nullptr));
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  return awaited(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, nullptr));
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return awaited(cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, nullptr));
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return awaited(cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, nullptr));
}

// The host does not wait for a fill.
cudaError_t cudaMemset(void* to, int byte, size_t bytes) { return cudaMemsetAsync(to, byte, bytes, nullptr); }

cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, byte, width, height, nullptr);
}

}  // extern "C"
}  // namespace emu
