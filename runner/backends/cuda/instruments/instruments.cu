// The runner's own kernels: they hold the stream, set the state of L2 and compare integers.
#include "common.cuh"

// In mapped host memory.
struct Gate {
  u64 opened;       // the host writes the ticket of the hold that it releases
  u64 expired;      // the ticket of the last hold that gave up
  u64 cycles;       // summed over holds, for the SM clock
  u64 nanoseconds;
};

__device__ u64 now_ns() {
  u64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// Unsigned, since on a shared GPU a thread may resume on another SM, whose clock is far behind.
__device__ void spin_for(u64 cycles) {
  for (const u64 start = clock64(); u64(clock64()) - start < cycles;) {}
}

// Work of a known length, for finding the timer's tick.
extern "C" __global__ void spin(u64 cycles) { spin_for(cycles); }

// Keeps the stream busy while the host queues a sample behind it, so that the host's launch cost stays out.
// It gives up in the end, since a call that synchronises would otherwise wait for it for ever.
extern "C" __global__ void hold(volatile Gate* gate, u64 ticket, u64 limit_ns) {
  constexpr u64 LONG_ENOUGH_TO_CLOCK_NS = 20000;
  const u64 start = now_ns();
  const long long first_cycle = clock64();
  while (gate->opened != ticket) {
    if (now_ns() - start > limit_ns) {
      gate->expired = ticket;
      return;
    }
  }
  u64 waited;
  while ((waited = now_ns() - start) < LONG_ENOUGH_TO_CLOCK_NS) {}
  gate->cycles += clock64() - first_cycle;
  gate->nanoseconds += waited;
  // The wait above ends on a tick. If each sample began there too, all would be rounded the same way.
  spin_for(ticket * 5063 % 8192);
}

// Pulls memory into L2 as clean lines. `sink` is null; the compiler cannot know, and so keeps the loads.
extern "C" __global__ void touch(const uint4* data, u64 count, unsigned* sink) {
  unsigned folded = 0;
  for (u64 i = first_index(); i < count; i += index_stride()) {
    const uint4 value = __ldcg(data + i);
    folded ^= value.x ^ value.y ^ value.z ^ value.w;
  }
  if (folded == 0x12345678 && sink) *sink = folded;
}

extern "C" __global__ void fill_64(u64* data, u64 count, u64 value) {
  for (u64 i = first_index(); i < count; i += index_stride()) data[i] = value;
}

extern "C" __global__ void compare_bytes(const unsigned char* got, const unsigned char* expected, u64 count,
                                         Tally* tally) {
  const u64 vectors = (u64(got) | u64(expected)) % sizeof(uint4) ? 0 : count / sizeof(uint4);
  unsigned differ = 0;
  for (u64 i = first_index(); i < vectors; i += index_stride()) {
    const uint4 a = reinterpret_cast<const uint4*>(got)[i], b = reinterpret_cast<const uint4*>(expected)[i];
    differ |= (a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z) | (a.w ^ b.w);
  }
  for (u64 i = vectors * sizeof(uint4) + first_index(); i < count; i += index_stride()) {
    differ |= got[i] ^ expected[i];
  }
  if (differ) tally->mismatched = 1;
}
