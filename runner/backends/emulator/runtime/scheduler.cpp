// Runs a grid: blocks one after another in ascending order, and a block's threads as fibers.
//
// The lowest thread that can run always does (the highest, when reversed), until it must wait. So each
// thread gets as far ahead of each other one as the kernel's own synchronisation allows, in one of the two
// orders, and a missing barrier shows.
#include <string.h>

#include "runtime.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace emu {

unsigned thread_rank;
bool returned_early, in_kernel, reversed;
uint64_t block_rank;

namespace {

constexpr int NOBODY = -1;
// What a shuffle gets from a lane that takes no part: NaN as a float.
constexpr uint64_t UNDEFINED = ~uint64_t(0);

struct Thread {
  void* resume;  // null until it first waits
  int stack;
  uint3 index;
  Site site;
  Collective kind;
  unsigned mask, source_lane;
  uint64_t value, result;
};

// Sets of lanes.
struct Warp { unsigned alive, ready, meeting, converging, yielded; };

struct Block {
  Thread threads[MAX_THREADS];
  Warp warps[MAX_THREADS / warpSize];
  unsigned warp_count, ready_warps;
  int alive;
  Votes votes, last_votes;
  Site barrier_site;
  int bypasser;  // a thread that ran to the kernel's end
  void (*body)(void*);
  void* context;
  void* launcher;
} block;

unsigned first_of(unsigned set) { return reversed ? 31 - __builtin_clz(set) : __builtin_ctz(set); }
bool same_place(Site a, Site b) { return a.line == b.line && (a.file == b.file || !strcmp(a.file, b.file)); }
Thread* lanes_of(unsigned warp) { return block.threads + warp * warpSize; }

template <class Visit>
void for_each(unsigned set, Visit visit) {
  for (; set; set &= set - 1) visit(unsigned(__builtin_ctz(set)));
}

void wake(unsigned warp, unsigned lanes) {
  block.warps[warp].ready |= lanes;
  if (lanes) block.ready_warps |= 1u << warp;
}

void release_barrier_if_full() {
  if (!block.votes.arrived) return;
  if (block.bypasser != NOBODY) {
    fail(Failure::wrong, nullptr,
         "divergent barrier at %s:%d: thread %d goes around it while others wait there. "
         "Every thread that has not returned must reach it",
         block.barrier_site.file, block.barrier_site.line, block.bypasser);
  }
  if (block.votes.arrived < block.alive) return;
  block.last_votes = block.votes;
  block.votes = {};
  for (unsigned warp = 0; warp < block.warp_count; ++warp) wake(warp, block.warps[warp].alive);
  note_barrier();
}

void release_meeting_if_full(unsigned warp, unsigned lane) {
  Thread* lanes = lanes_of(warp);
  const Thread& one = lanes[lane];
  const unsigned members = one.mask & block.warps[warp].alive;
  if (members & ~block.warps[warp].meeting) return;
  unsigned alike = 0, yes = 0;
  for_each(members, [&](unsigned other) {
    alike |= unsigned(lanes[other].mask == one.mask && lanes[other].kind == one.kind) << other;
    yes |= unsigned(lanes[other].value != 0) << other;
  });
  if (alike != members) return;
  for_each(members, [&](unsigned each) {
    Thread& thread = lanes[each];
    thread.result = yes;
    if (one.kind == Collective::shuffle) {
      thread.result = members >> thread.source_lane & 1 ? lanes[thread.source_lane].value : UNDEFINED;
    } else if (one.kind == Collective::match) {
      thread.result = 0;
      for_each(members,
               [&](unsigned other) { thread.result |= uint64_t(lanes[other].value == thread.value) << other; });
    }
  });
  block.warps[warp].meeting &= ~members;
  wake(warp, members);
  note_warp_sync();
}

// __activemask: once the rest of the warp has gone as far as it can, the lanes at one place count as converged.
void release_converged(unsigned warp) {
  Thread* lanes = lanes_of(warp);
  unsigned& converging = block.warps[warp].converging;
  Site earliest = lanes[__builtin_ctz(converging)].site;
  for_each(converging, [&](unsigned lane) {
    if (lanes[lane].site.line < earliest.line) earliest = lanes[lane].site;
  });
  unsigned together = 0;
  for_each(converging, [&](unsigned lane) { together |= unsigned(same_place(lanes[lane].site, earliest)) << lane; });
  for_each(together, [&](unsigned lane) { lanes[lane].result = together; });
  converging &= ~together;
  wake(warp, together);
}

[[noreturn]] void report_deadlock() {
  unsigned warp = 0;
  while (!block.warps[warp].meeting) ++warp;
  const Thread* lanes = lanes_of(warp);
  const Thread& stuck = lanes[__builtin_ctz(block.warps[warp].meeting)];
  unsigned absent = 0;
  for_each(stuck.mask & block.warps[warp].alive, [&](unsigned lane) {
    const bool present =
        block.warps[warp].meeting >> lane & 1 && lanes[lane].mask == stuck.mask && lanes[lane].kind == stuck.kind;
    if (!present) absent = lane;
  });
  fail(Failure::wrong, nullptr,
       "divergent warp function at %s:%d: its mask 0x%08x names lane %u, which waits at %s:%d instead", stuck.site.file,
       stuck.site.line, stuck.mask, absent, lanes[absent].site.file, lanes[absent].site.line);
}

// Takes the next thread off the ready set.
int pick() {
  Warp& own = block.warps[thread_rank / warpSize];
  if (own.converging && !own.ready) release_converged(thread_rank / warpSize);
  if (!block.ready_warps) {
    if (!block.alive) return NOBODY;
    for (unsigned warp = 0; warp < block.warp_count; ++warp) {
      wake(warp, block.warps[warp].yielded);
      block.warps[warp].yielded = 0;
    }
    if (!block.ready_warps) report_deadlock();
  }
  const unsigned warp = first_of(block.ready_warps), lane = first_of(block.warps[warp].ready);
  if (!(block.warps[warp].ready &= ~(1u << lane))) block.ready_warps &= ~(1u << warp);
  return warp * warpSize + lane;
}

void become(int rank) {
  thread_rank = rank;
  threadIdx = block.threads[rank].index;
  returned_early = false;
}

void retire() {
  const unsigned warp = thread_rank / warpSize;
  block.threads[thread_rank].resume = nullptr;
  block.warps[warp].alive &= ~(1u << lane());
  --block.alive;
  if (!returned_early) block.bypasser = thread_rank;
  for_each(block.warps[warp].meeting, [&](unsigned lane) {
    if (block.warps[warp].meeting >> lane & 1) release_meeting_if_full(warp, lane);
  });
  release_barrier_if_full();
}

// A thread that never waits hands its stack straight to the next, so such kernels need no switch at all.
void run_threads() {
  for (;;) {
    block.body(block.context);
    const int stack = block.threads[thread_rank].stack;
    retire();
    const int next = pick();
    if (next != NOBODY) become(next);
    if (next != NOBODY && !block.threads[next].resume) {
      block.threads[next].stack = stack;
      continue;
    }
    return_stack(stack);
    void* finished;
    switch_fiber(&finished, next == NOBODY ? block.launcher : block.threads[next].resume);
  }
}

void switch_to(int next, void** save) {
  Thread& thread = block.threads[next];
  become(next);
  // A block's stacks outgrow the cache and the TLB, and threads mostly follow each other in order.
  const char* later = static_cast<char*>(block.threads[unsigned(next + (reversed ? -4 : 4)) % MAX_THREADS].resume);
  for (int line = 0; line < 3; ++line) __builtin_prefetch(later + 64 * line);
  switch_fiber(save, thread.resume ? thread.resume : start_frame(thread.stack = take_stack(), run_threads));
}

void wait() {
  const int next = pick();
  if (next != int(thread_rank)) switch_to(next, &block.threads[thread_rank].resume);
  returned_early = false;
}

void run_block(unsigned threads) {
  block.alive = threads;
  block.bypasser = NOBODY;
  block.votes = {};
  block.ready_warps = thread_rank = 0;
  for (unsigned warp = 0; warp < block.warp_count; ++warp) {
    const unsigned rest = threads - warp * warpSize, lanes = rest < warpSize ? (1u << rest) - 1 : ~0u;
    block.warps[warp] = {lanes, 0, 0, 0, 0};
    wake(warp, lanes);
  }
  switch_to(pick(), &block.launcher);
}

}  // namespace

Votes barrier(bool predicate, Site site) {
  if (block.votes.arrived && !same_place(site, block.barrier_site)) {
    fail(Failure::wrong, nullptr, "divergent barrier: some threads wait at %s:%d and others at %s:%d",
         block.barrier_site.file, block.barrier_site.line, site.file, site.line);
  }
  if (!block.votes.arrived) block.barrier_site = site;
  block.threads[thread_rank].site = site;
  ++block.votes.arrived;
  block.votes.yes += predicate;
  release_barrier_if_full();
  wait();
  return block.last_votes;
}

uint64_t meet_warp(Collective kind, unsigned mask, uint64_t value, unsigned source_lane, Site site) {
  Thread& thread = block.threads[thread_rank];
  Warp& warp = block.warps[thread_rank / warpSize];
  thread.site = site, thread.kind = kind, thread.mask = mask, thread.value = value, thread.source_lane = source_lane;
  if (kind == Collective::active) {
    warp.converging |= 1u << lane();
  } else if (mask >> lane() & 1) {
    warp.meeting |= 1u << lane();
    release_meeting_if_full(thread_rank / warpSize, lane());
  } else {
    fail(Failure::wrong, nullptr, "the warp function at %s:%d is called by lane %u, which its mask 0x%08x leaves out",
         site.file, site.line, lane(), mask);
  }
  wait();
  return thread.result;
}

void yield() {
  if (!in_kernel) return;
  block.warps[thread_rank / warpSize].yielded |= 1u << lane();
  wait();
}

void run_grid(dim3 grid, dim3 shape, size_t shared_bytes, void (*body)(void*), void* context) {
  if (in_kernel) unsupported("launching a kernel from a kernel");
  const unsigned threads = shape.x * shape.y * shape.z;
  gridDim = grid, blockDim = shape;
  block.body = body, block.context = context, block.warp_count = (threads + warpSize - 1) / warpSize;
  for (unsigned rank = 0; rank < threads; ++rank) {
    block.threads[rank] = {};
    block.threads[rank].index = {rank % shape.x, rank / shape.x % shape.y, rank / shape.x / shape.y};
  }
  return_all_stacks();
  note_launch();
  in_kernel = true;
  block_rank = 0;
  for (unsigned z = 0; z < grid.z; ++z) {
    for (unsigned y = 0; y < grid.y; ++y) {
      for (unsigned x = 0; x < grid.x; ++x, ++block_rank) {
        blockIdx = {x, y, z};
        begin_shared(shared_bytes);
        run_block(threads);
        check_shared_overrun();
      }
    }
  }
  in_kernel = false;
}

}  // namespace emu
