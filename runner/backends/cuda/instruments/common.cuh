#pragma once

using u64 = unsigned long long;

__device__ u64 first_index() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ u64 index_stride() { return u64(gridDim.x) * blockDim.x; }

struct Tally {
  u64 mismatched;
  u64 max_abs, max_rel;  // the bits of doubles, which for positive values order as integers do
  double sum_rel;
  u64 used;
};
