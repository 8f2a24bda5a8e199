// The two 16-bit formats, whose products are summed in float32.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

template <class T>
constexpr bool IS_FLOAT16 = std::is_same_v<T, __half>;

// Two neighbours in one register.
template <class T>
__device__ unsigned narrowed_pair(float first, float second) {
  if constexpr (IS_FLOAT16<T>) {
    return __builtin_bit_cast(unsigned, __half2_raw(__floats2half2_rn(first, second)));
  } else {
    return __builtin_bit_cast(unsigned, __nv_bfloat162_raw(__floats2bfloat162_rn(first, second)));
  }
}
