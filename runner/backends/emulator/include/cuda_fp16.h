#pragma once

#include "emu/float16.h"

EMU_FLOAT16(__half, __half2, half, 10)

using half = __half;
using half2 = __half2;
