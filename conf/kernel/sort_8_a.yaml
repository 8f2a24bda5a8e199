defaults: [sort_8_scatter]
about: Also groups each segment's keys in shared memory, so that the stores coalesce
source: sort_8/sort_8_a.cu
