"""Which jobs may not follow each other in one context. tests/measure/test_launches.py shows it on a GPU."""

import pytest

from runner.backends.selection import compile_for
from runner.measure.job import Job
from runner.worker.handle import may_cooperate, may_sync_without_cooperating
from tests.support import H100, INDEX, plans

KERNEL = f"""__device__ void meet();
__global__ void k(const float* x, float* y, int n) {{ meet(); {INDEX} if (i < n) y[i] = 2 * x[i]; }}"""
MEET = """#include <cooperative_groups.h>
__device__ void meet() {{ cooperative_groups::{group}().sync(); }}"""


@pytest.mark.parametrize(("group", "syncs_the_grid"), [("this_grid", True), ("this_thread_block", False)])
def test_a_sync_in_a_further_unit(project, group, syncs_the_grid):
    project.write("conf/kernel/meet.cu", MEET.format(group=group))
    project.kernel(KERNEL, units=["meet.cu"], step={"cooperative": "bug == 0"})
    both = (*plans("kernel=k"), *plans("kernel=k", "params.bug=1"))
    together, ordinary = (Job(plan, compile_for(H100, plan.build)) for plan in both)
    assert may_cooperate(together) and not may_sync_without_cooperating(together)
    assert not may_cooperate(ordinary) and may_sync_without_cooperating(ordinary) == syncs_the_grid
