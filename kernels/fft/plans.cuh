// cuFFT's plans for a transform and its inverse. Planning is slow and allocates, so it belongs in `setup`.
#pragma once

#include <cufft.h>
#include <cufftXt.h>

static cufftHandle forward_plan, inverse_plan;

inline cufftResult make_plan(cufftHandle* plan, cudaStream_t stream, cufftType type, int ndim, long long* shape) {
  size_t workspace_bytes;
  cufftResult result = cufftCreate(plan);
  if (!result)
    result = cufftMakePlanMany64(*plan, ndim, shape, nullptr, 1, 0, nullptr, 1, 0, type, 1, &workspace_bytes);
  return result ? result : cufftSetStream(*plan, stream);
}

// The extents are padded with leading ones.
inline cufftResult make_plans(cudaStream_t stream, cufftType there, cufftType back, int ndim, long long (&extents)[3]) {
  const cufftResult result = make_plan(&forward_plan, stream, there, ndim, extents + 3 - ndim);
  return result ? result : make_plan(&inverse_plan, stream, back, ndim, extents + 3 - ndim);
}

cufftResult destroy_plans() {
  const cufftResult result = cufftDestroy(forward_plan);
  return result ? result : cufftDestroy(inverse_plan);
}

// The plans have the stream already; taking it here tells the runner that the call only queues work there.
cufftResult forward(cudaStream_t, void* in, void* out) { return cufftXtExec(forward_plan, in, out, CUFFT_FORWARD); }
cufftResult inverse(cudaStream_t, void* in, void* out) { return cufftXtExec(inverse_plan, in, out, CUFFT_INVERSE); }
