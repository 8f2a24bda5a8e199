// Sixteen bytes of elements: the widest load or store that a thread can make.
#pragma once

#include <stddef.h>

template <class T>
struct alignas(16) Pack {
  static constexpr int SIZE = 16 / sizeof(T);
  T at[SIZE];
};

template <class T>
__device__ const Pack<T>* as_packs(const T* elements) { return reinterpret_cast<const Pack<T>*>(elements); }

template <class T>
__device__ Pack<T>* as_packs(T* elements) { return reinterpret_cast<Pack<T>*>(elements); }
