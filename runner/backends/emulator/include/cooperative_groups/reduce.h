#pragma once

#include "scan.h"

namespace cooperative_groups {

template <class T, class Combine>
T reduce(const coalesced_group& group, T value, Combine combine, EMU_SITE) {
  return group.shfl(inclusive_scan(group, value, combine, site), group.size() - 1, site);
}

}  // namespace cooperative_groups
