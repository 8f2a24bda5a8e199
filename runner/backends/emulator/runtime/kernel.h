// What a translated kernel calls in the runtime. It is C, and includes nothing, so that a kernel compiles quickly.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef unsigned __int128 u128;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

// A site numbers a line of the source. Only Python knows which.
typedef u32 Site;

// An access is one word: its bytes, one of each of these, any flags, and its site from SITE_SHIFT on.
enum { BYTES_MASK = 0x3f, SITE_SHIFT = 18 };
enum { GENERIC = 0, GLOBAL = 0x40, SHARED = 0x80, LOCAL = 0xc0, SPACE_MASK = 0xc0 };
enum {
  READ = 0,
  VOLATILE_READ = 0x100,
  WRITE = 0x200,
  STRONG_WRITE = 0x300,     // volatile, relaxed or releasing
  ACCUMULATE = 0x400,       // an atomic of which every one counts, as add
  SETTLE = 0x500,           // an atomic that a stale read beforehand cannot break, as max or cas
  IN_FLIGHT = 0x600,        // a copy that is asked for, and not yet there
  BEHIND_MBARRIER = 0x700,  // a write that is there only for those who wait on its mbarrier
  KIND_MASK = 0x700,
};
enum {
  POLLS = 0x800,  // the thread acts on the value that it gets, so it may be waiting for it
  BLOCK_SCOPE = 0x1000,
  ATOMIC = 0x2000,    // of a store: relaxed or releasing, and not merely volatile
  LOCKS = 0x4000,     // a compare and swap
  DECIDES = 0x8000,   // its value leads to a comparison or an address
  DROPPED = 0x10000,  // its value is used or not by the thread's position alone, as after a clamped index
};

// A shared address is a block's rank in the cluster plus 1 (0 is the own block), a variable's slot, and an offset.
// translate.py says where in its slot each variable starts.
enum { SLOT_SHIFT = 18, RANK_SHIFT = 26 };
#define SHARED_WINDOW 0x070000000000ull

// Each is followed by its y and z.
enum { TID = 0, NTID = 3, CTAID = 6, NCTAID = 9, CLUSTER_NCTAID = 12 };
enum { THREAD_RANK = 15, CLUSTER_RANK, DYNAMIC_SHARED_BYTES, SM_COUNT, SM_ID, GRID_WORKSPACE, CLOCK };

enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BFLY, SHUFFLE_IDX };
enum { VOTE_SYNC, VOTE_ALL, VOTE_ANY, VOTE_UNI, VOTE_BALLOT };
enum { REDUCE_ADD, REDUCE_MIN, REDUCE_MAX, REDUCE_AND, REDUCE_OR, REDUCE_XOR };
// The fields of a tensor map, as tensormap.replace names them.
enum { MAP_GLOBAL_ADDRESS, MAP_RANK, MAP_BOX_DIM, MAP_GLOBAL_DIM, MAP_GLOBAL_STRIDE };
enum { MAP_ELEMENT_STRIDE = 5, MAP_ELEMTYPE, MAP_INTERLEAVE_LAYOUT, MAP_SWIZZLE_MODE, MAP_FILL_MODE };

// Memory that may be read with no further check. The runtime opens one as it serves a read that nothing watches.
typedef struct {
  u64 address, bytes;
  u8* host;
  u64 padding;
} Window;
enum { WINDOWS = 256, GLOBAL_WINDOW_SHIFT = 28 };

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// Those on shared memory, then those on global memory.
extern Window emu_windows[2][WINDOWS];

// Where the bytes are. For an atomic the kernel then updates them, and no other thread runs until it has.
void* emu_read(u64 address, u32 access);
void emu_write(u64 address, u32 access, u64 low, u64 high);
void emu_fence(u32 beyond_cluster, u32 acquires, u32 releases);
u32 emu_space_of(u64 address);
// The whole address of a parameter, given at least its low 32 bits.
u64 emu_parameter_at(u64 address);
// The function's local memory, which it holds until emu_leave.
u64 emu_enter(Site site, u32 bytes, u32 alignment);
void emu_leave(u64 locals);

// Only in a translation that counts transactions. A function starts from the turn that its caller has left here.
// `other` is the far end of a copy, or the bytes of a wgmma's tiles. ZEROS is added for a lane that copies only those.
enum { AS_LOAD, AS_STORE, AS_ATOMIC, AS_COPY, AS_COPY_PAST_L1, AS_WGMMA, ZEROS = 8 };
void emu_count(u32 probe, u64 turn, u64 address, u32 access, u32 manner, u32 other);
extern u64 emu_callers_turn;

u64 emu_special(u32 which);
void emu_sleep(u32 nanoseconds);
__attribute__((noreturn)) void emu_exit(void);
__attribute__((noreturn)) void emu_trap(Site site, const char* what);
__attribute__((noreturn)) void emu_misuse(Site site, const char* what);
// For a rule of the ISA that an H100 does not enforce.
void emu_forgive(Site site, const char* what);
__attribute__((noreturn)) void emu_lacks(Site site, const char* what);

// `threads` is 0 for the whole block. The result is how many arrived, above how many of them voted.
u64 emu_barrier(Site site, u32 name, u32 threads, u32 vote, u32 in_one_place);
void emu_barrier_arrive(Site site, u32 name, u32 threads);
void emu_cluster_arrive(void);
void emu_cluster_wait(Site site);

// Above the value that it fetches, whether the lane was in range.
u64 emu_shuffle(Site site, u32 mask, u32 mode, u32 value, u32 operand, u32 bounds);
// These two give the lanes that took part, above those that voted or matched.
u64 emu_vote(Site site, u32 mask, u32 mode, u32 vote);
u64 emu_match(Site site, u32 mask, u64 value);
u32 emu_reduce(Site site, u32 mask, u32 operation, s64 value);
u32 emu_active_lanes(Site site);
void emu_set_registers(Site site, u32 count);

void emu_copy_async(Site site, u32 target, u64 source, u32 bytes, u32 source_bytes);
void emu_commit_copies(void);
void emu_wait_for_copies(u32 pending_groups);
void emu_copy_bulk(Site site, u64 target, u64 source, u32 bytes);
// `corner` has a coordinate for each of the `rank` dims. A load goes to each block of the set, or for 0 to `box` alone.
void emu_load_tensor(Site site, u64 map, u32 rank, const s32* corner, u32 box, u32 mbarrier, u32 blocks);
void emu_store_tensor(Site site, u64 map, u32 rank, const s32* corner, u32 box);
void emu_replace_in_tensor_map(Site site, u64 map, u32 field, u32 dim, u64 value);

// They take generic addresses.
void emu_mbarrier_init(Site site, u64 address, u32 count);
void emu_mbarrier_invalidate(Site site, u64 address);
void emu_mbarrier_expect(Site site, u64 address, s32 bytes);
u64 emu_mbarrier_arrive(Site site, u64 address, u32 count, u32 drops);
void emu_mbarrier_track_copies(Site site, u64 address, u32 arrives);
u32 emu_mbarrier_test(Site site, u64 address, u32 parity);

// The functions that PTX declares .extern. Like translated ones, they get their result's place, then each argument's.
void emu_vprintf(Site site, void** slots);
void emu_malloc(Site site, void** slots);
void emu_free(Site site, void** slots);
void emu_assertfail(Site site, void** slots);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#define INLINE static inline __attribute__((always_inline))

INLINE u64 next_turn(u64 outer, u64 own) { return ((outer ^ outer >> 31) + own + 1) * 0xbf58476d1ce4e5b9; }

INLINE Window* window_of(u64 address, int is_shared) {
  return &emu_windows[!is_shared][(address >> (is_shared ? (int)SLOT_SHIFT : GLOBAL_WINDOW_SHIFT)) % WINDOWS];
}

// For accesses in loops that do not poll. It is quicker to run than a call, and slower to compile.
INLINE void* read_quickly(u64 address, u32 access, u32 bytes, int is_shared) {
  const Window* window = window_of(address, is_shared);
  const u64 offset = address - window->address;
  // Rotated, a misaligned offset is a huge one.
  const int shift = __builtin_ctz(bytes);
  const u64 index = shift ? offset >> shift | offset << (64 - shift) : offset;
  return __builtin_expect(index < window->bytes >> shift, 1) ? window->host + offset : emu_read(address, access);
}
