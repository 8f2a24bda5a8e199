#pragma once

#include <cooperative_groups.h>

namespace cooperative_groups {

#define EMU_OPERATOR(name, result) \
  template <class T> struct name { T operator()(T a, T b) const { return result; } };
EMU_OPERATOR(plus, a + b)
EMU_OPERATOR(less, b < a ? b : a)
EMU_OPERATOR(greater, a < b ? b : a)
EMU_OPERATOR(bit_and, a & b)
EMU_OPERATOR(bit_or, a | b)
EMU_OPERATOR(bit_xor, a ^ b)
#undef EMU_OPERATOR

template <class T, class Combine = plus<T>>
T inclusive_scan(const coalesced_group& group, T value, Combine combine = {}, EMU_SITE) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const T before = group.shfl_up(value, distance, site);
    if (group.thread_rank() >= distance) value = combine(before, value);
  }
  return value;
}

template <class T, class Combine = plus<T>>
T exclusive_scan(const coalesced_group& group, T value, Combine combine = {}, EMU_SITE) {
  const T before = group.shfl_up(inclusive_scan(group, value, combine, site), 1, site);
  return group.thread_rank() ? before : T{};
}

}  // namespace cooperative_groups
