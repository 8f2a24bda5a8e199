#pragma once

#include <cuda_runtime.h>

using cuFloatComplex = float2;
using cuDoubleComplex = double2;
using cuComplex = cuFloatComplex;

#define EMU_COMPLEX(Z, T, f)                                                                     \
  inline Z make_##Z(T real, T imaginary) { return {real, imaginary}; }                           \
  inline T cuCreal##f(Z z) { return z.x; }                                                       \
  inline T cuCimag##f(Z z) { return z.y; }                                                       \
  inline T cuCabs##f(Z z) { return hypot(z.x, z.y); }                                            \
  inline Z cuConj##f(Z z) { return {z.x, -z.y}; }                                                \
  inline Z cuCadd##f(Z a, Z b) { return {a.x + b.x, a.y + b.y}; }                                \
  inline Z cuCsub##f(Z a, Z b) { return {a.x - b.x, a.y - b.y}; }                                \
  inline Z cuCmul##f(Z a, Z b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }        \
  inline Z cuCfma##f(Z a, Z b, Z c) { return cuCadd##f(cuCmul##f(a, b), c); }                    \
  inline Z cuCdiv##f(Z a, Z b) {                                                                 \
    const T size = cuCabs##f(b);                                                                 \
    return cuCmul##f({a.x / size, a.y / size}, {b.x / size, -b.y / size});                       \
  }
EMU_COMPLEX(cuFloatComplex, float, f)
EMU_COMPLEX(cuDoubleComplex, double, )
#undef EMU_COMPLEX

inline cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
