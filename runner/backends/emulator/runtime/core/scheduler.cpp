// Runs a grid: clusters in ascending order, and their threads as fibers.
//
// The lowest thread of a block that can run always does (the highest, when reversed), until it must wait. So each
// thread gets as far ahead of each other one as the kernel's own synchronisation allows, in one of the two orders.
// When reversed, neighbouring clusters also change places.
// A cluster runs alone unless it spins. Then later ones join it, as they would on a GPU.
#include "core.h"

namespace emu {

const Launch* launch;
Block* block;
Thread* thread;
u32 warp_count, cluster_size;
bool reversed;
u64 grid_workspace;

namespace {

// More than any GPU holds at once. A kernel that waits for more would hang there too.
constexpr u64 MOST_RESIDENT_THREADS = 192 * 2048;
constexpr u32 CHECKS_FOR_A_THREAD = 4;
constexpr u32 ROUNDS_BEFORE_ADMITTING = 32, ROUNDS_BEFORE_GIVING_UP = 20000, POLLS_BETWEEN_YIELDS = 1024;

List<Cluster*> made, resident, spare;
u64 next_cluster, cluster_count, clock_ns;
u32 block_threads, made_size, made_threads, made_shared, idle_rounds;
bool spun_on_memory, was_abandoned;
void* launcher;

u32 first_of(u32 set) { return reversed ? 31 - __builtin_clz(set) : __builtin_ctz(set); }

template <class T>
T* zeroed(size_t count) {
  return static_cast<T*>(calloc(count, sizeof(T)));
}

void unflatten(u64 rank, const u32* extents, u32* index) {
  index[0] = rank % extents[0], index[1] = rank / extents[0] % extents[1], index[2] = rank / extents[0] / extents[1];
}

Cluster* make_cluster() {
  Cluster* cluster = made.add(zeroed<Cluster>(1));
  cluster->blocks = zeroed<Block>(cluster_size);
  for (u32 rank = 0; rank < cluster_size; ++rank) {
    Block& each = cluster->blocks[rank];
    each.cluster = cluster, each.rank_in_cluster = rank;
    each.threads = zeroed<Thread>(block_threads);
    for (u32 at = 0; at < block_threads; ++at)
      unflatten(each.threads[at].rank = at, launch->block, each.threads[at].index);
    each.shared = zeroed<Region>(launch->shared_count);
    for (u32 slot = 0; slot < launch->shared_count; ++slot) {
      const SharedVariable& variable = launch->shared[slot];
      each.shared[slot] = {variable.address, variable.bytes, zeroed<u8>(variable.bytes),
                           variable.name,    Owner::block,   bool(launch->watches_shared)};
    }
  }
  return cluster;
}

// Those of the last launch, which may have been abandoned.
void free_clusters() {
  for (Cluster* cluster : made) {
    for (Block* each = cluster->blocks; each < cluster->blocks + made_size; ++each) {
      for (u32 at = 0; at < made_threads; ++at) free(each->threads[at].copies.items);
      for (u32 slot = 0; slot < made_shared; ++slot) drop_cells(each->shared[slot]), free(each->shared[slot].host);
      for (const List<PendingRead>& reads : each->reads) free(reads.items);
      free(each->threads), free(each->shared), free(each->mbarriers.items);
    }
    free(cluster->blocks), free(cluster);
  }
  made.count = resident.count = spare.count = 0;
  return_all_slabs();
}

void start_block(Block& each, const u32* corner) {
  unflatten(each.rank_in_cluster, launch->cluster, each.index);
  for (int axis = 0; axis < 3; ++axis) each.index[axis] += corner[axis] * launch->cluster[axis];
  each.rank = each.cluster->first_rank + each.rank_in_cluster;
  each.alive = block_threads, each.ended_after = NO_SITE, each.met = 0, each.mbarriers.count = 0;
  for (u32 warp = 0; warp < warp_count; ++warp) {
    const u32 rest = block_threads - warp * WARP, lanes = rest < WARP ? (1u << rest) - 1 : ~0u;
    each.warps[warp] = {lanes}, each.warps[warp].registers = launch->registers, each.reads[warp].count = 0;
    wake(each, warp, lanes);
  }
  for (Region* region = each.shared; region < each.shared + launch->shared_count; ++region) {
    memset(region->host, poison_byte, region->bytes);
    region->unwritten_since = each.cluster->started;
  }
}

void admit_cluster() {
  Cluster& cluster = *resident.add(spare.count ? spare.items[--spare.count] : make_cluster());
  const u64 place = next_cluster++, index = reversed && (place ^ 1) < cluster_count ? place ^ 1 : place;
  cluster = {cluster.blocks, index * cluster_size, cluster_size * block_threads, 0, 1, tick()};
  u32 extents[3], corner[3];
  for (int axis = 0; axis < 3; ++axis) extents[axis] = launch->grid[axis] / launch->cluster[axis];
  unflatten(index, extents, corner);
  for (u32 rank = 0; rank < cluster_size; ++rank) start_block(cluster.blocks[rank], corner);
}

// Takes the block's next thread off the ready set.
Thread* pick() {
  if (thread && warp().converging && !warp().ready) release_converged(thread->rank / WARP);
  if (!block->ready_warps) return nullptr;
  const u32 warp = first_of(block->ready_warps), lane = first_of(block->warps[warp].ready);
  if (!(block->warps[warp].ready &= ~(1u << lane))) block->ready_warps &= ~(1u << warp);
  return block->threads + warp * WARP + lane;
}

void retire() {
  if (thread->copies.count) land_all_copies();
  thread->resume = nullptr;
  warp().alive &= ~(1u << lane());
  --block->alive, --block->cluster->alive;
  if (thread->last_store != NO_SITE) block->ended_thread = thread->rank, block->ended_after = thread->last_store;
  if (!block->alive) check_warpgroups();
  if (warp().meeting) leave_meetings();
  if (block->busy_barriers | block->cluster->arrived) leave_barriers();
}

void begin(Thread* next, u8* slab) {
  next->slab = slab, next->last_store = NO_SITE;
  next->local_bytes = next->polls = next->cluster_phase = 0, next->if_stuck = nullptr, next->knows = {};
}

void run_threads();

void switch_to(Thread* next, void** save) {
  thread = next;
  if (!next) return switch_fiber(save, launcher);
  // A block's stacks outgrow the cache and the TLB, and threads mostly follow each other in order.
  if (const u32 ahead = next->rank + (reversed ? -4 : 4); ahead < block_threads) {
    for (int line = 0; line < 3; ++line) __builtin_prefetch(static_cast<u8*>(block->threads[ahead].resume) + 64 * line);
  }
  if (!next->resume) begin(next, take_slab());
  switch_fiber(save, next->resume ? next->resume : start_frame(next->slab, run_threads));
}

void hand_over(Thread* next) {
  u8* slab = thread->slab;
  // The next may not be given this slab while it is still the stack in use.
  if (next && !next->resume) begin(next, take_slab()), next->resume = start_frame(next->slab, run_threads);
  return_slab(slab);
  void* finished;
  switch_to(next, &finished);
}

// A thread that never waits hands its slab straight to the next, so such kernels need no switch at all.
void run_threads() {
  for (;;) {
    if (may_skip) charge(CHECKS_FOR_A_THREAD);
    launch->kernel(launch->parameters, launch->variables);
    retire();
    Thread* next = pick();
    if (!next || next->resume) hand_over(next);
    begin(next, thread->slab);
    thread = next;
  }
}

// Until each of its threads has ended, waits or spins. Whether any ran.
bool run_block(Block& each) {
  block = &each;
  close_windows(launch->shared_count, false);
  for (u32 warp = 0; warp < warp_count; ++warp)
    wake(each, warp, each.warps[warp].yielded), each.warps[warp].yielded = 0;
  Thread* first = pick();
  if (first) switch_to(first, &launcher);
  return first;
}

[[noreturn]] void report_deadlock(Cluster& cluster) {
  for (block = cluster.blocks; block < cluster.blocks + cluster_size; ++block) report_any_meeting_deadlock();
  for (block = cluster.blocks; !block->alive;) ++block;
  report_barrier_deadlock();
}

// Whether a cluster ended.
bool run_round() {
  size_t kept = 0;
  for (Cluster* cluster : resident) {
    bool ran = false;
    for (u32 at = 0; at < cluster_size; ++at) {
      ran |= run_block(cluster->blocks[reversed ? cluster_size - 1 - at : at]);
      if (was_abandoned) return was_abandoned = false, free_clusters(), true;
    }
    if (!ran) report_deadlock(*cluster);
    if (cluster->alive)
      resident.items[kept++] = cluster;
    else
      spare.add(cluster);
  }
  const bool any_ended = kept < resident.count;
  resident.count = kept;
  return any_ended;
}

}  // namespace

void wake(Block& of, u32 warp, u32 lanes) {
  of.warps[warp].ready |= lanes;
  if (lanes) of.ready_warps |= 1u << warp;
}

void wait() {
  Thread* next = pick();
  if (next != thread) switch_to(next, &thread->resume);
}

void yield() {
  spun_on_memory |= !thread->if_stuck;
  if (thread->if_stuck && idle_rounds > ROUNDS_BEFORE_GIVING_UP)
    fail(Failure::wrong, thread->site, "%s", thread->if_stuck);
  warp().yielded |= 1u << lane();
  wait();
}

// Brent's way of finding a cycle: a poll that repeats one kept from ever further back has learnt nothing new.
void note_poll(u64 address, u64 value) {
  const u64 polled = address * 0x9e3779b97f4a7c15 + value;
  const u32 polls = ++thread->polls % POLLS_BETWEEN_YIELDS;
  if (!polls || (polls > 1 && polled == thread->polled)) {
    thread->if_stuck = nullptr, thread->polls = 0;
    yield();
  } else if (!(polls & (polls - 1))) {
    thread->polled = polled;
  }
}

void yield_for(Site site, const char* if_stuck) { thread->site = site, thread->if_stuck = if_stuck, yield(); }

void note_progress() { idle_rounds = 0; }
bool clusters_overlap() { return resident.count > 1; }

void abandon_clusters() {
  void* abandoned;
  was_abandoned = true, switch_to(nullptr, &abandoned);
  __builtin_unreachable();
}

void run_grid(const Launch& asked) {
  free_clusters();
  close_windows(WINDOWS, true);
  launch = &asked, thread = nullptr, launched = tick();
  made_threads = block_threads = asked.block[0] * asked.block[1] * asked.block[2];
  made_size = cluster_size = asked.cluster[0] * asked.cluster[1] * asked.cluster[2];
  made_shared = asked.shared_count, warp_count = (block_threads + WARP - 1) / WARP;
  cluster_count = u64(asked.grid[0]) * asked.grid[1] * asked.grid[2] / cluster_size, next_cluster = 0;

  // A kernel may take the address of its parameters. Cooperative groups keep their grid's barrier in the workspace.
  static u8 parameters[32768];
  static u32 workspace[4];
  Launch own = asked;
  launch = &own, own.parameters = static_cast<u8*>(memcpy(parameters, asked.parameters, asked.parameter_bytes));
  memset(workspace, 0, sizeof workspace);
  remove_region(u64(parameters)), remove_region(u64(workspace));
  add_region({u64(parameters), asked.parameter_bytes, parameters, "the kernel's parameters"});
  add_region({u64(workspace), sizeof workspace, reinterpret_cast<u8*>(workspace), "the grid's barrier", {}, true});
  grid_workspace = asked.is_cooperative ? u64(workspace) : 0;

  u32 spinning_rounds = idle_rounds = 0;
  forget_knowledge(cluster_count * cluster_size), begin_covering(cluster_count);
  while (resident.count || (next_cluster = choose_cluster(next_cluster)) < cluster_count) {
    size_t wanted = resident.count ? 0 : 1;
    if (spinning_rounds > ROUNDS_BEFORE_ADMITTING) wanted = resident.count, spinning_rounds = 0;
    for (; wanted && next_cluster < cluster_count; --wanted) {
      if (resident.count * cluster_size * larger(block_threads, 64u) < MOST_RESIDENT_THREADS) admit_cluster();
    }
    spun_on_memory = false;
    const bool any_ended = run_round();
    spinning_rounds = any_ended ? 0 : spinning_rounds + spun_on_memory;
    idle_rounds = any_ended || spun_on_memory ? 0 : idle_rounds + 1;
  }
  free_clusters(), end_covering();
}

EMU_EXPORT void emu_exit() {
  retire();
  hand_over(pick());
  __builtin_unreachable();
}

EMU_EXPORT void emu_sleep(u32 nanoseconds) { clock_ns += nanoseconds, yield(); }

EMU_EXPORT u64 emu_special(u32 which) {
  switch (which) {
    case TID ... TID + 2: return thread->index[which - TID];
    case NTID ... NTID + 2: return launch->block[which - NTID];
    case CTAID ... CTAID + 2: return block->index[which - CTAID];
    case NCTAID ... NCTAID + 2: return launch->grid[which - NCTAID];
    case CLUSTER_NCTAID ... CLUSTER_NCTAID + 2: return launch->cluster[which - CLUSTER_NCTAID];
    case THREAD_RANK: return thread->rank;
    case CLUSTER_RANK: return block->rank_in_cluster;
    case DYNAMIC_SHARED_BYTES: return launch->shared[0].bytes;
    case SM_COUNT: return launch->sm_count;
    case SM_ID: return block->rank % launch->sm_count;
    case GRID_WORKSPACE: return grid_workspace;
    // It only counts readings, so that a kernel which waits for a time gets there.
    default: return clock_ns += 256;
  }
}

EMU_EXPORT void emu_reverse_threads(bool wanted) { reversed = wanted; }

}  // namespace emu
