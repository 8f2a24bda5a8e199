// What nvcc gives every .cu file without being asked.
#pragma once

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "emu/atomics.h"
#include "emu/bits.h"
#include "emu/core.h"
#include "emu/numerics.h"
#include "emu/runtime_api.h"
#include "emu/vectors.h"
#include "emu/warp.h"

// Defined last: the C library changes its declarations when it sees these.
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define __CUDA_ARCH__ 750
