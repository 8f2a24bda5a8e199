// Thread blocks, and tiles of up to a warp.
#pragma once

#include <cuda_runtime.h>

namespace cooperative_groups {

// A whole block, or the lanes of one warp that `mask` names.
class thread_group {
 public:
  explicit thread_group(unsigned mask = 0) : mask_(mask) {}
  unsigned size() const { return mask_ ? __popc(mask_) : blockDim.x * blockDim.y * blockDim.z; }
  unsigned num_threads() const { return size(); }
  unsigned thread_rank() const { return mask_ ? __popc(mask_ & ((1u << emu::lane()) - 1)) : emu::thread_rank; }
  void sync(EMU_SITE) const { mask_ ? __syncwarp(mask_, site) : __syncthreads(site); }

 protected:
  unsigned mask_;
};

struct thread_block : thread_group {
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(unsigned mask, unsigned parent_rank = 0, unsigned parent_size = 0)
      : thread_group(mask), parent_rank_(parent_rank), parent_size_(parent_size) {}

  unsigned meta_group_rank() const { return parent_rank_ / size(); }
  unsigned meta_group_size() const { return parent_size_ ? (parent_size_ + size() - 1) / size() : 1; }

  template <class T>
  T shfl(T value, unsigned rank, EMU_SITE) const {
    unsigned lanes = mask_;
    for (rank %= size(); rank > 0; --rank) lanes &= lanes - 1;
    uint64_t words[(sizeof(T) + 7) / 8] = {};
    __builtin_memcpy(words, &value, sizeof value);
    for (uint64_t& word : words) word = emu::shuffle(mask_, word, __builtin_ctz(lanes), site);
    __builtin_memcpy(static_cast<void*>(&value), words, sizeof value);
    return value;
  }
  template <class T>
  T shfl_up(T value, unsigned delta, EMU_SITE) const { return shfl_or_own(value, thread_rank() - delta, site); }
  template <class T>
  T shfl_down(T value, unsigned delta, EMU_SITE) const { return shfl_or_own(value, thread_rank() + delta, site); }
  template <class T>
  T shfl_xor(T value, unsigned flip, EMU_SITE) const { return shfl_or_own(value, thread_rank() ^ flip, site); }

  int any(int predicate, EMU_SITE) const { return __any_sync(mask_, predicate, site); }
  int all(int predicate, EMU_SITE) const { return __all_sync(mask_, predicate, site); }
  unsigned ballot(int predicate, EMU_SITE) const { return ranks_of(__ballot_sync(mask_, predicate, site)); }
  template <class T>
  unsigned match_any(T value, EMU_SITE) const { return ranks_of(__match_any_sync(mask_, value, site)); }
  template <class T>
  unsigned match_all(T value, int& predicate, EMU_SITE) const {
    return ranks_of(__match_all_sync(mask_, value, &predicate, site));
  }

 private:
  template <class T>
  T shfl_or_own(T value, unsigned rank, emu::Site site) const {
    return shfl(value, rank < size() ? rank : thread_rank(), site);
  }

  unsigned ranks_of(unsigned lanes) const {
    unsigned ranks = 0;
    for (unsigned rest = mask_, rank = 0; rest; rest &= rest - 1, ++rank)
      ranks |= unsigned(!!(lanes & rest & -rest)) << rank;
    return ranks;
  }

  unsigned parent_rank_, parent_size_;
};

inline coalesced_group tiled_partition(const thread_group& parent, unsigned threads) {
  if (threads > warpSize) emu::unsupported("cooperative groups' tiles of more than 32 threads");
  const unsigned mask = (~0u >> (warpSize - threads)) << (emu::lane() & ~(threads - 1));
  return coalesced_group(mask, parent.thread_rank(), parent.size());
}

template <unsigned THREADS, class Parent = void>
struct thread_block_tile : coalesced_group {
  explicit thread_block_tile(coalesced_group lanes) : coalesced_group(lanes) {}
  template <class Other>
  thread_block_tile(const thread_block_tile<THREADS, Other>& other) : coalesced_group(other) {}
  static constexpr unsigned size() { return THREADS; }
  static constexpr unsigned num_threads() { return THREADS; }
};

template <unsigned THREADS, class Parent>
thread_block_tile<THREADS, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<THREADS, Parent>(tiled_partition(parent, THREADS));
}

struct grid_group {
  static dim3 dim_blocks() { return gridDim; }
  static dim3 block_index() { return blockIdx; }
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static unsigned long long size() { return num_blocks() * thread_block().size(); }
  static unsigned long long num_threads() { return size(); }
  static unsigned long long thread_rank() { return block_rank() * thread_block().size() + emu::thread_rank; }
  static void sync() { emu::unsupported("cooperative groups' grid-wide sync"); }
};

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }
inline coalesced_group coalesced_threads(EMU_SITE) { return coalesced_group(__activemask(site)); }
inline void sync(const thread_group& group, EMU_SITE) { group.sync(site); }
inline void sync(const grid_group& grid) { grid.sync(); }

}  // namespace cooperative_groups
