#pragma once

// NVIDIA's header brings the other 16-bit type with it.
#include "cuda_fp16.h"

EMU_FLOAT16(__nv_bfloat16, __nv_bfloat162, bfloat16, 7)

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
