"""Structs, tables of pointers, tensor maps and textures."""

import pytest

from tests.support import INDEX, Shared

STRUCTS = Shared(f"""#include <cuda_fp16.h>
enum class Sign : signed char {{ minus = -1, plus = 1 }};
struct Counted {{ int n; }};
struct Twice {{ __device__ float operator()(float v) const {{ return 2 * v; }} }};
template <class T> struct Job : Counted {{
    char unused;
    const T* data;
    float2 offset;
    struct {{ __half weights[2][3]; Sign sign; }} inner;
    union {{ int whole; float part; }};
    int low : 3, high : 9;
    Twice twice;
    static const int FIXED = 1;
    alignas(32) double texture;
}};
__device__ float term(const Job<float>& j, float3 v, int i) {{
    return j.twice(j.data[i]) + j.offset.y + float(j.inner.weights[1][0]) * int(j.inner.sign) + j.part + j.low * j.high
        + j.texture * v.z;
}}
__global__ void k(bool flag, Job<float> job, float3 v, float* y) {{ {INDEX} if (i < job.n) y[i] = term(job, v, i); }}
void run(bool flag, const Job<float>& job, float3 v, float* y) {{ k<<<job.n, 1>>>(flag, job, v, y); }}
__global__ void tables(const float* const* from, float** to, int n) {{
    {INDEX} if (i < n) to[0][i] = from[0][i] - from[1][i] + !from[2];
}}""")
JOB = {
    "n": "n",
    "unused": 0,
    "data": "x",
    "offset": [0.5, "1 + max(bug, 0)"],
    "inner": {"weights": [[0, 0, 0], [4, 0, 0]], "sign": -1},
    "part": 0.25,
    "low": -3,
    "high": 200,
    "texture": 10,
}


def with_a_job(project, job, kind="launch"):
    step = {kind: {"launch": "k", "call": "run"}[kind], "args": [True, job, [0, 0, 60], "y"]}
    project.kernel(STRUCTS, "def reference(x): return 2 * x + 1 - 4 + 0.25", defines=None, steps=[step])


@pytest.mark.parametrize("kind", ["launch", "call"])
def test_a_struct_arrives_whole(anywhere, kind):
    with_a_job(anywhere, JOB, kind)
    assert anywhere.broken().status == "wrong"


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"part": None}, "is given nothing for its field 'whole' (int)"),
        ({"ofset": 1}, "has no field 'ofset'; did you mean 'offset'?"),
        ({"whole": 1}, "is given both 'whole' and 'part'"),
        ({"low": 4}, "at low, gets 4, which does not fit in 3 bits"),
        ({"offset": [1]}, "at offset, is given nothing for its field 'y' (float)"),
        ({"offset": 1}, "at offset, needs a mapping of its fields, {x: ..., y: ...}, but gets the number 1"),
        ({"inner": {"weights": [[0] * 3, [0]], "sign": 1}}, "at inner.weights[1], needs a list of 3"),
        ({"data": 0}, "at data, needs a buffer or null"),
    ],
)
def test_a_field_that_does_not_fit_is_named(project, changes, complaint):
    with_a_job(project, {name: value for name, value in (JOB | changes).items() if value is not None})
    row = project.run()
    assert row.status == "error" and "parameter 'job'" in row.message and complaint in row.message


def with_tables(project, first):
    project.kernel(
        STRUCTS,
        "def reference(x, z): return x - z[1:] + 1",
        defines=None,
        buffers={"x": {"role": "in"}, "z": {"role": "in", "shape": "n + 1"}, "y": {"role": "out"}},
        step={"launch": "tables", "args": [first, ["y"], "n"]},
    )


def test_a_table_of_pointers(anywhere):
    with_tables(anywhere, ["x", "z + (bug != 1)", None])
    assert anywhere.broken().status == "wrong"
    with_tables(anywhere, "x")
    row = anywhere.run()
    assert row.status == "error" and "parameter 'from'" in row.message and "needs a list of buffers" in row.message


TILES = Shared("""#include <cuda.h>
#define SHARED(name) unsigned(__cvta_generic_to_shared(&name))
__global__ void k(const __grid_constant__ CUtensorMap from, const CUtensorMap* to, int bug) {
    __shared__ __align__(1024) float tile[8][32];
    __shared__ unsigned long long arrived;
    const int column = 32 * blockIdx.x, row = 8 * blockIdx.y;
    if (threadIdx.x + threadIdx.y == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async; "
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 1024; "
                     "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                     "[%1], [%2, {%3, %4}], [%0];"
                     :: "r"(SHARED(arrived)), "r"(SHARED(tile)), "l"(&from), "r"(column), "r"(row) : "memory");
    }
    __syncthreads();
    if (bug != 2) asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }"
                               :: "r"(SHARED(arrived)) : "memory");
    tile[threadIdx.y][threadIdx.x ^ (bug == 1 ? 0 : 4 * threadIdx.y)] += column + threadIdx.x;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x + threadIdx.y == 0) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%1, {%2, %3}], [%0]; "
                     "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
                     :: "r"(SHARED(tile)), "l"(to), "r"(column), "r"(row) : "memory");
    }
}""")


def with_tiles(project, **changes):
    maps = [{"tensor_map": name, "box": [8, 32], "swizzle": 128, **changes} for name in "xy"]
    project.kernel(
        TILES,
        "def reference(x, w): return x + np.arange(w)",
        dims=["h", "w"],
        default={"size": "20x100", "block": "32x8"},
        defines=None,
        step={"grid": ["ceil_div(w, 32)", "ceil_div(h, 8)"], "args": [*maps, "bug"]},
    )


def test_tensor_maps_by_value_and_by_pointer(anywhere):
    with_tiles(anywhere)
    assert anywhere.broken().status == "wrong"
    uneven = anywhere.run(size=(8, 33))
    assert uneven.status == "skipped" and "a stride of 132 bytes" in uneven.message


def test_a_box_that_is_used_before_its_wait(project):
    with_tiles(project)
    row = project.run(params={"bug": 2})
    assert row.status == "wrong" and "k.cu:" in row.message


@pytest.mark.parametrize(
    ("changes", "status", "complaint"),
    [
        ({"box": [8]}, "error", "its box needs 2 extents"),
        ({"swizle": 0}, "error", "did you mean 'swizzle'?"),
        ({"swizzle": 16}, "error", "choose from 0, 32, 64, 128"),
        ({"shape": [21, 100]}, "error", "reaches element 2,099 of 2,000"),
        ({"swizzle": 64}, "skipped", "no more than its swizzle"),
        ({"box": [257, 32]}, "skipped", "256 a side"),
    ],
)
def test_a_tensor_map_that_cannot_be(project, changes, status, complaint):
    with_tiles(project, **changes)
    row = project.run()
    assert row.status == status and "parameter 'from'" in row.message and complaint in row.message


TEXTURES = Shared(f"""
__global__ void k(cudaTextureObject_t image, float* y, int h, int w) {{
    {INDEX} if (i < h * w) y[i] = tex2D<float>(image, i % w + 0.25f, i / w + 0.5f);
}}
__global__ void fetch(cudaTextureObject_t values, float* y, int n) {{
    {INDEX} if (i < n) y[i] = 2 * tex1Dfetch<float>(values, i);
}}""")


def with_an_image(project, source="x", **fields):
    steps = [{"copy": ["x", "copied"]}, {"launch": "k", "args": [{"texture": source, **fields}, "y", "h", "w"]}]
    project.kernel(
        TEXTURES,
        "def reference(x): return 0.75 * x + 0.25 * np.pad(x, [(0, 0), (1, 0)], 'edge')[:, :-1]",
        dims=["h", "w"],
        default={"size": "20x33"},
        params={"kind": "linear", "edge": "clamp"},
        defines=None,
        buffers={"x": {"role": "in"}, "copied": {"role": "scratch"}, "y": {"role": "out"}},
        steps=steps,
    )


@pytest.mark.parametrize("source", ["x", "copied"])
def test_a_texture_of_an_input_and_of_what_a_step_wrote(anywhere, source):
    with_an_image(anywhere, source, filter="kind", address=["clamp", "edge"])
    rows = anywhere.sweep(params={"kind": ["linear", "point"], "edge": ["clamp", "border"]})
    verdicts = {(row.param_kind, row.param_edge): row.status for row in rows}
    assert verdicts.pop(("linear", "clamp")) == "ok" and set(verdicts.values()) == {"wrong"}


def test_a_texture_that_is_fetched_may_be_long(anywhere):
    anywhere.kernel(TEXTURES, defines=None, step={"launch": "fetch", "args": [{"texture": "x"}, "y", "n"]})
    assert anywhere.run(size=2**17 + 1).status == "ok"


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"address": "wrap"}, "only with 'normalized: true'"),
        ({"channels": 4}, "must be the last dim of x, not 33"),
        ({"fractions": True}, "has a texture of float32"),
        ({"normalised": True}, "did you mean 'normalized'?"),
    ],
)
def test_a_texture_that_cannot_be(project, fields, complaint):
    with_an_image(project, **fields)
    row = project.run()
    assert row.status == "error" and "parameter 'image'" in row.message and complaint in row.message
