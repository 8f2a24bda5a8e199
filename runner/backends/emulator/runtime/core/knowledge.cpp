// What threads learn of each other through fences and flags, by PTX's memory model.
//
// A releasing fence notes all that its thread knows, its own accesses included. A later write leaves that note in the
// place written: the flag. A thread that polls the flag has then seen the note, and an acquiring fence makes it its
// own. Each fence counts only within its scope. So a thread learns just what came before the writer's fence.
//
// A note is a binary tree over the threads' numbers, in which a node says that all the threads below it are known up
// to some time. A warp and a block are each one node. Notes are never changed, and share all the nodes that they have
// in common, so handing one down a chain of a million blocks costs little. If the nodes run out, a note says instead
// that all that has happened is known: a race can then be missed, but none is made up.
//
// Two common ways of writing CUDA are let pass, though the model asks for more. Having seen a flag orders all accesses
// but plain loads, unless it was a lock's. And a barrier acquires what its threads have seen, as NVIDIA's own
// threadFenceReduction assumes.
#include "core.h"

namespace emu {

bool has_knowledge;

namespace {

// With a time in its other bits, all accesses before that.
constexpr Known EVERYTHING = 1u << 31;
constexpr u32 WARP_LEVEL = 5, BLOCK_LEVEL = 10, MOST_NODES = 1 << 23;
constexpr s64 MOST_STEPS = 1 << 26;

struct Node {
  Time until;
  Known halves[2];
};

List<Node> nodes;
u32 top_level;
s64 steps_left;

bool is_exhausted() { return steps_left < 0 || nodes.count > MOST_NODES; }
Known everything() { return EVERYTHING | tick(); }
Known stored(const Node& node) { return nodes.add(node), nodes.count - 1; }

Known merged(Known a, Known b) {
  if (a == b || !a || !b) return a ?: b;
  const Node one = nodes.items[a], other = nodes.items[b];
  const Node both{larger(one.until, other.until),
                  {merged(one.halves[0], other.halves[0]), merged(one.halves[1], other.halves[1])}};
  --steps_left;
  return !memcmp(&both, &one, sizeof both) ? a : !memcmp(&both, &other, sizeof both) ? b : stored(both);
}

void join(Known& into, Known more) {
  if (into == more || !more) return;
  if (!into || into & more & EVERYTHING)
    into = larger(into, more);
  else
    into = (into | more) & EVERYTHING || is_exhausted() ? everything() : merged(into, more);
}

void join(Knowledge& into, const Knowledge& more) {
  join(into.acquired, more.acquired), join(into.observed, more.observed);
  join(into.seen_near, more.seen_near), join(into.seen_far, more.seen_far);
  join(into.released_near, more.released_near), join(into.released_far, more.released_far);
}

// With the thread `who` known until `own`, and its warp and its block until the other two times.
Known extended(Known known, u32 level, u32 who, Time own, Time of_warp, Time of_block) {
  Node node = nodes.items[known];
  node.until = larger(node.until, level == BLOCK_LEVEL ? of_block : level == WARP_LEVEL ? of_warp : level ? 0 : own);
  if (level > (own ? 0 : BLOCK_LEVEL)) {
    Known& half = node.halves[who >> (level - 1) & 1];
    half = extended(half, level - 1, who, own, of_warp, of_block);
  }
  return stored(node);
}

Known with_own_accesses(Known known) {
  if (known & EVERYTHING || is_exhausted()) return everything();
  const Time heard = warp().heard;
  for (u32 rank = 0; heard && cluster_size > 1 && rank < cluster_size; ++rank)
    known = extended(known, top_level, (block->cluster->first_rank + rank) * MAX_THREADS, 0, 0, heard);
  return extended(known, top_level, own_number(), tick(), warp().met, larger(block->met, heard));
}

bool covers(Known known, u32 who, Time when) {
  if (known & EVERYTHING) return when < (known ^ EVERYTHING);
  for (u32 level = top_level; known; known = nodes.items[known].halves[who >> --level & 1]) {
    if (when < nodes.items[known].until) return true;
    if (!level) break;
  }
  return false;
}

// The thread's own, with what its warp and its cluster have shared.
Known all_of(Known Knowledge::* part) {
  Known& own = thread->knows.*part;
  join(own, warp().knows.*part), join(own, block->cluster->knows.*part);
  return own;
}

bool is_covered(Known Knowledge::* part, u32 who, Time when) {
  return covers(thread->knows.*part, who, when) || covers(warp().knows.*part, who, when) ||
         covers(block->cluster->knows.*part, who, when);
}

}  // namespace

void forget_knowledge(u64 blocks) {
  nodes.count = 0, nodes.add({}), steps_left = MOST_STEPS, has_knowledge = false;
  for (top_level = BLOCK_LEVEL; top_level < 32 && blocks > 1u << (top_level - BLOCK_LEVEL);) ++top_level;
}

bool has_heard_of(u32 who, Time when, bool as_a_plain_load) {
  return is_covered(&Knowledge::acquired, who, when) ||
         (!as_a_plain_load && is_covered(&Knowledge::observed, who, when));
}

void fence(bool beyond_cluster, bool acquires, bool releases) {
  Knowledge& own = thread->knows;
  has_knowledge = true;
  if (acquires) join(own.acquired, all_of(&Knowledge::seen_near));
  if (acquires && beyond_cluster) join(own.acquired, all_of(&Knowledge::seen_far));
  if (releases) own.released_near = with_own_accesses(all_of(&Knowledge::acquired));
  if (releases && beyond_cluster) own.released_far = own.released_near;
}

void publish(Flag& flag, u32 access, bool keeps_earlier) {
  if (!keeps_earlier || flag.when < launched) flag = {};
  const u32 cluster = block->cluster->first_rank;
  if (flag.cluster != cluster) {
    // Where clusters take turns, the last one may yet come back for what its own threads told it.
    if ((flag.near || flag.synced) && clusters_overlap()) flag.far = everything();
    flag.near = flag.synced = 0;
  }
  flag.when = now, flag.cluster = cluster, flag.synced = larger(flag.synced, warp().heard);
  if (!has_knowledge) return;
  join(flag.near, all_of(&Knowledge::released_near));
  if (!(access & BLOCK_SCOPE)) join(flag.far, all_of(&Knowledge::released_far));
}

void learn(const Flag& flag, u32 access, Time floor) {
  Knowledge& own = thread->knows;
  Known near = 0, far = 0;
  if (has_gap || (flag.when < launched && unordered_launch_at(flag.when))) {
    // Whoever set it went unwatched, or is of a launch whose notes are gone.
    far = everything();
  } else if (flag.when >= floor) {
    far = access & BLOCK_SCOPE ? 0 : flag.far;
    if (flag.cluster == u32(block->cluster->first_rank))
      near = flag.near, warp().heard = larger(warp().heard, flag.synced);
  }
  if (!(near | far)) return;
  has_knowledge = true;
  join(own.seen_near, near), join(own.seen_far, far);
  if (!(access & LOCKS)) join(own.observed, near), join(own.observed, far);
}

void share_with_warp() { join(warp().knows, thread->knows); }

// As it arrives at a barrier. Threads that are yet to arrive learn it too early, which can only hide a race.
void share_with_cluster() {
  Knowledge& all = block->cluster->knows;
  join(all, thread->knows), join(all, warp().knows);
  join(all.acquired, all.seen_near), join(all.acquired, all.seen_far);
}

}  // namespace emu
