// Streams and events. Nothing is ever pending, so they only tell the watch what is ordered.
#include "host.h"

namespace emu {
namespace {

// The lowest are the default streams, and the runner's own.
uintptr_t last = 16;

template <class Handle>
cudaError_t name_one(Handle* handle) {
  return *handle = reinterpret_cast<Handle>(++last), cudaSuccess;
}

}  // namespace

extern "C" {

cudaError_t cudaDeviceSynchronize() { return emu_synchronize_all(), cudaSuccess; }
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) { return *least = *greatest = 0, cudaSuccess; }

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return name_one(stream); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return name_one(stream), emu_create_stream(u64(*stream), flags != cudaStreamNonBlocking), cudaSuccess;
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return emu_synchronize(u64(stream)), cudaSuccess; }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return emu_wait_for_event(u64(stream), u64(event)), cudaSuccess;
}
cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue*) { return cudaSuccess; }
cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* data) { return function(data), cudaSuccess; }

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return *status = cudaStreamCaptureStatusNone, cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return name_one(event); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return name_one(event); }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return emu_record_event(u64(event), u64(stream)), cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return emu_synchronize(u64(event)), cudaSuccess; }
cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

// A time is never made up.
cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t, cudaEvent_t) { return *ms = __builtin_nanf(""), cudaSuccess; }

}  // extern "C"
}  // namespace emu
