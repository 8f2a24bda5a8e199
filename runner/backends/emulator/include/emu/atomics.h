// Atomics. Threads take turns on one core, so a plain update is atomic.
#pragma once

#include "core.h"

namespace emu {

#ifdef EMU_SANITIZE
// Kept out of the race check, which must see only the plain accesses.
template <class T, class Next>
__attribute__((noinline, no_sanitize("thread"))) T update(T* address, Next next) {
  note_atomic(address, sizeof(T), __builtin_return_address(0));
#else
template <class T, class Next>
T update(T* address, Next next) {
#endif
  const T old = *address, updated = next(old);
  *address = updated;
  return old;
}

// An atomic that changes nothing is how a thread spins on a lock or a flag.
template <class T>
T polled(T old, bool unchanged) {
  if (unchanged) yield();
  return old;
}

}  // namespace emu

#define EMU_ATOMIC_SCOPES(name, T, result)             \
  inline T name(T* address, T value) { return result; } \
  inline T name##_block(T* address, T value) { return name(address, value); } \
  inline T name##_system(T* address, T value) { return name(address, value); }

#define EMU_ATOMIC(name, T, next) EMU_ATOMIC_SCOPES(name, T, emu::update(address, [=](T old) -> T { return next; }))

#define EMU_POLLING_ATOMIC(name, T, next) \
  EMU_ATOMIC_SCOPES(name, T, emu::polled(emu::update(address, [=](T old) -> T { return next; }), value == 0))

#define EMU_EXCHANGE(T)                                                       \
  inline T emu_exchange(T* address, T value) {                                \
    emu::note_fence();                                                        \
    const T old = emu::update(address, [=](T) { return value; });             \
    return emu::polled(old, old == value);                                    \
  }                                                                           \
  EMU_ATOMIC_SCOPES(atomicExch, T, emu_exchange(address, value))

#define EMU_COMPARE_AND_SWAP(T)                                                                    \
  inline T atomicCAS(T* address, T expected, T value) {                                            \
    emu::note_fence();                                                                             \
    const T old = emu::update(address, [=](T found) { return found == expected ? value : found; }); \
    return emu::polled(old, old != expected || old == value);                                      \
  }                                                                                                \
  inline T atomicCAS_block(T* address, T expected, T value) { return atomicCAS(address, expected, value); } \
  inline T atomicCAS_system(T* address, T expected, T value) { return atomicCAS(address, expected, value); }

#define EMU_ORDERED_ATOMICS(T)                          \
  EMU_ATOMIC(atomicMin, T, value < old ? value : old)   \
  EMU_ATOMIC(atomicMax, T, value > old ? value : old)   \
  EMU_ATOMIC(atomicAnd, T, old & value)                 \
  EMU_POLLING_ATOMIC(atomicOr, T, old | value)          \
  EMU_ATOMIC(atomicXor, T, old ^ value)

#define EMU_INTEGER_ATOMICS(T)                  \
  EMU_ORDERED_ATOMICS(T)                        \
  EMU_POLLING_ATOMIC(atomicAdd, T, old + value) \
  EMU_EXCHANGE(T)                               \
  EMU_COMPARE_AND_SWAP(T)

// The types are CUDA's own: there is no atomicAdd for long long, here or there.
EMU_INTEGER_ATOMICS(int)
EMU_INTEGER_ATOMICS(unsigned)
EMU_INTEGER_ATOMICS(unsigned long long)
EMU_ORDERED_ATOMICS(long long)
EMU_COMPARE_AND_SWAP(unsigned short)
EMU_EXCHANGE(float)
EMU_ATOMIC(atomicAdd, float, old + value)
EMU_ATOMIC(atomicAdd, double, old + value)
EMU_ATOMIC(atomicSub, int, old - value)
EMU_ATOMIC(atomicSub, unsigned, old - value)
EMU_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
EMU_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
