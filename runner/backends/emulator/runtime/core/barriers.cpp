// The barriers of a block and of a cluster. A thread that has ended counts as having arrived.
#include "core.h"

namespace emu {
namespace {

constexpr u32 WHOLE_BLOCK = 0;

// One that returns early may miss a barrier; one that branches around it, and goes on with the rest, may not.
void check_none_went_around(Site site) {
  const u32* pairs = launch->stores_after_barriers;
  for (const u32* pair = pairs; pair < pairs + 2 * launch->pair_count; pair += 2) {
    if (pair[0] != site || pair[1] != block->ended_after) continue;
    // The ISA counts a warp that has ended as having arrived.
    if (!block->warps[block->ended_thread / WARP].alive) return emu_forgive(site, "whole warps go around a barrier");
    fail(Failure::wrong, NO_SITE,
         "divergent barrier at " SITE
         ": thread %u goes around it while others wait there. "
         "Every thread that has not returned must reach it",
         site, block->ended_thread);
  }
}

void release_if_full(u32 name) {
  Barrier& barrier = block->barriers[name];
  if (barrier.arrived < (barrier.expected == WHOLE_BLOCK ? block->alive : barrier.expected)) return;
  Time heard = tick();
  if (barrier.expected == WHOLE_BLOCK) {
    block->met = heard, heard = 0;
    for (u32 warp = 0; warp < warp_count; ++warp) heard = larger(heard, block->warps[warp].heard);
  }
  for (u32 warp = 0; warp < warp_count; ++warp) {
    if (!barrier.waiting[warp]) continue;
    if (block->ended_after != NO_SITE) check_none_went_around(barrier.sites[warp]);
    block->warps[warp].heard = heard;
    wake(*block, warp, barrier.waiting[warp]);
    barrier.waiting[warp] = 0;
  }
  barrier.outcome = u64(barrier.arrived) << 32 | barrier.votes;
  barrier.arrived = barrier.votes = 0;
  block->busy_barriers &= ~(1u << name);
}

// A count is of whole warps, so the first lane stands in for those that a warp lacks.
Barrier& arrive(Site site, u32 name, u32 threads) {
  if (name >= BARRIERS || threads % WARP) {
    fail(Failure::crashed, site, "illegal instruction: barrier %u of %u threads", name, threads);
  }
  const u32 lanes = threads ? emu_vote(site, ~0u, VOTE_SYNC, 1) >> 32 : 0;
  Barrier& barrier = block->barriers[name];
  barrier.arrived += lanes && lane() == u32(__builtin_ctz(lanes)) ? WARP + 1 - __builtin_popcount(lanes) : 1;
  barrier.expected = threads;
  if (has_knowledge) share_with_cluster();
  block->busy_barriers |= 1u << name;
  thread->site = site;
  return barrier;
}

void release_cluster_if_full(Cluster& cluster) {
  if (!cluster.arrived || cluster.arrived < cluster.alive) return;
  cluster.arrived = 0, ++cluster.phase, cluster.met = tick();
  for (Block* each = cluster.blocks; each < cluster.blocks + cluster_size; ++each) {
    for (u32 warp = 0; warp < warp_count; ++warp) {
      wake(*each, warp, each->warps[warp].awaiting_cluster);
      each->warps[warp].awaiting_cluster = 0;
    }
  }
  note_progress();
}

}  // namespace

void leave_barriers() {
  for_each(block->busy_barriers, release_if_full);
  block->cluster->arrived -= thread->cluster_phase == block->cluster->phase;
  release_cluster_if_full(*block->cluster);
}

void report_barrier_deadlock() {
  u32 warp = 0;
  while (!block->warps[warp].alive) ++warp;
  thread = block->threads + warp * WARP + __builtin_ctz(block->warps[warp].alive);
  fail(Failure::wrong, thread->site, "divergent barrier: waits for threads that never reach it");
}

EMU_EXPORT u64 emu_barrier(Site site, u32 name, u32 threads, u32 vote, u32 in_one_place) {
  Barrier& barrier = arrive(site, name, threads);
  // Whole warps may come from different places, as they do in kernels that give warps different jobs.
  Site &others = barrier.sites[thread->rank / WARP], own = in_one_place ? site : NO_SITE;
  if (barrier.waiting[thread->rank / WARP] && own != others && own != NO_SITE && others != NO_SITE) {
    fail(Failure::wrong, NO_SITE, "divergent barrier: some threads of a warp wait at " SITE " and others at " SITE,
         others, own);
  }
  others = own;
  barrier.votes += vote;
  barrier.waiting[thread->rank / WARP] |= 1u << lane();
  release_if_full(name);
  wait();
  return barrier.outcome;
}

EMU_EXPORT void emu_barrier_arrive(Site site, u32 name, u32 threads) {
  arrive(site, name, threads);
  release_if_full(name);
}

EMU_EXPORT void emu_cluster_arrive() {
  Cluster& cluster = *block->cluster;
  if (has_knowledge) share_with_cluster();
  thread->cluster_phase = cluster.phase, ++cluster.arrived;
  release_cluster_if_full(cluster);
}

EMU_EXPORT void emu_cluster_wait(Site site) {
  if (thread->cluster_phase == block->cluster->phase) {
    thread->site = site, warp().awaiting_cluster |= 1u << lane();
    wait();
  }
  warp().heard = larger(warp().heard, block->cluster->met);
}

}  // namespace emu
