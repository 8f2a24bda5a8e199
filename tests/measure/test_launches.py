"""Clusters, cooperative launches, kernels that launch kernels, and names that are filled in."""

import re

import pytest

from tests.support import DOUBLE, INDEX, Shared

GROUPS = Shared(f"""#include <cooperative_groups.h>
namespace cg = cooperative_groups;
__device__ float factor;
__global__ void set_factor() {{ factor = 2; }}
__device__ void swap_blocks(const float* x, float* y) {{
    __shared__ float own[128];
    const auto cluster = cg::this_cluster();
    {INDEX} own[threadIdx.x] = x[i];
    cluster.sync();
    y[i] = factor * cluster.map_shared_rank(own, cluster.num_blocks() - 1 - cluster.block_rank())[threadIdx.x];
    cluster.sync();
}}
__global__ void swap_any(const float* x, float* y) {{ swap_blocks(x, y); }}
__global__ void __cluster_dims__(2) swap_two(const float* x, float* y) {{ swap_blocks(x, y); }}
__global__ void mirror(const float* x, float* z, float* y, int n) {{
    const auto grid = cg::this_grid();
    for (int i = grid.thread_rank(); i < n; i += grid.size()) z[i] = x[i];
    grid.sync();
    for (int i = grid.thread_rank(); i < n; i += grid.size()) y[i] = z[n - 1 - i];
}}""")


def in_clusters(project):
    project.kernel(
        GROUPS,
        "def reference(x, wanted): return 2 * x.reshape(-1, wanted, 128)[:, ::-1]",
        default={"size": 2048, "block": 128},
        params={"which": "any", "blocks": 2, "wanted": 2},
        defines=None,
        steps=[
            {"launch": "set_factor", "grid": 1},
            {"launch": "swap_{which}", "cluster": "blocks", "args": ["x", "y"]},
        ],
    )


def test_a_cluster(anywhere):
    in_clusters(anywhere)
    rows = anywhere.sweep(params={"blocks": [2, 4, 1, 32]})
    assert [row.status for row in rows] == ["ok", "wrong", "wrong", "skipped"]
    assert rows[0].steps[1]["name"] == "swap_any" and "limit of 16" in rows[3].message
    assert anywhere.run(params={"blocks": 16, "wanted": 16}).status == "ok"


def test_a_cluster_that_the_kernel_or_the_grid_does_not_allow(anywhere):
    in_clusters(anywhere)
    own, same, other = anywhere.sweep(params={"which": "two", "blocks": [1, 2, 4]})
    assert (own.status, same.status) == ("ok", "ok") and "__cluster_dims__ of 2, not 4" in other.message
    for blocks in (1, 2):
        row = anywhere.run(params={"which": "two", "blocks": blocks}, **{"kernel.steps.1.grid": 3})
        assert row.status == "error" and "a grid of 3 is no whole number of its clusters of 2" in row.message


def test_a_cooperative_launch(anywhere):
    anywhere.kernel(
        GROUPS,
        "def reference(x): return x[::-1]",
        params={"together": True},
        defines=None,
        buffers={"x": {"role": "in"}, "z": {"role": "scratch"}, "y": {"role": "out"}},
        step={"launch": "mirror", "args": ["x", "z", "y", "n"], "cooperative": "together", "grid_stride": True},
    )
    too_many = anywhere.run(grid=100_000)
    most = int(re.search(r"at most ([\d,]+) can", too_many.message)[1].replace(",", ""))
    assert [row.status for row in anywhere.sweep(grid=[most, most + 1])] == ["ok", "skipped"]
    ordinary = anywhere.run(params={"together": False})
    assert ordinary.status == "crashed" and "cooperative: true" in ordinary.message


@pytest.mark.parametrize("step", [{"launch": "parent"}, {"call": "run"}], ids=["launch", "call"])
def test_a_kernel_that_launches_a_kernel(anywhere, step):
    source = f"""{DOUBLE}
    __global__ void parent(const float* x, float* y, int n) {{
        if (threadIdx.x + blockIdx.x == 0) k<<<(n + 127) / 128, 128>>>(x, y, n - BUG);
    }}
    void run(const float* x, float* y, int n) {{ parent<<<1, 1>>>(x, y, n); }}"""
    anywhere.kernel(source, steps=[step | {"args": ["x", "y", "n"]}])
    if anywhere.backend == "cuda":
        assert anywhere.broken().status == "wrong"
    else:
        row = anywhere.run()
        assert row.status == "skipped" and "launching a kernel from a kernel" in row.message


def test_a_name_is_filled_in_from_params(anywhere):
    source = "\n".join(
        f"template <class T> __global__ void scale{name}(const T* x, T* y, int n) "
        f"{{ {INDEX} if (i < n) y[i] = {factor} * x[i]; }}"
        for name, factor in (("1", 2), ("half", 3))
    )
    anywhere.kernel(source, params={"version": 1}, defines=None, step={"launch": "scale{version}<dtype>"})
    rows = anywhere.sweep(params={"version": [1, "half", 3]})
    assert [row.status for row in rows] == ["ok", "wrong", "error"] and "scale3" in rows[2].message


OVERLOADED = Shared(f"""{DOUBLE}
__global__ void k(const float* x, float* y, unsigned n) {{ {INDEX} if (i < n) y[i] = 3 * x[i]; }}
void run(const float* x, float* y, int n) {{ k<<<n, 1>>>(x, y, n); }}
int run(const float* x, float* y, unsigned n) {{ k<<<n, 1>>>(x, y, n); return 0; }}""")


@pytest.mark.parametrize("step", [{"launch": "k"}, {"call": "run"}], ids=["launch", "call"])
def test_an_overload_is_chosen_by_its_parameters(anywhere, step):
    step = {**step, "args": ["x", "y", "n"]}
    chosen = {**step, "overload": "const float*, float*, {uint32 if bug > 0 else int32}"}
    anywhere.kernel(OVERLOADED, defines=None, steps=[chosen])
    assert anywhere.broken().status == "wrong"
    anywhere.kernel(OVERLOADED, defines=None, steps=[step])
    assert "as in overload: " in anywhere.run().message
