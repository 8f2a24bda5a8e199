"""From a file to a verdict: `new --from`, and a kernel that is given by its path."""

import shutil

import pytest
import yaml

from runner.drafting.arguments import extent_of
from runner.drafting.declarations import functions_in
from runner.drafting.kernel import block_of
from tests.support import INDEX, request

SEVERAL = f"""
// __global__ void commented(float* x) {{}}
namespace lib {{
template <typename T, int BLOCK_SIZE, int FACTOR = 2>
__global__ void __launch_bounds__(BLOCK_SIZE) scale(const T* __restrict__ in, T* out, T lambda, size_t size) {{
    size_t i = blockIdx.x * BLOCK_SIZE + threadIdx.x;
    if (i < size) out[i] = FACTOR * lambda * in[i];
}}
}}
struct Table {{ const float* data; int n; }};
extern "C" __global__ void total(Table table, int* picks, double* sum) {{
    {INDEX} if (i < table.n) atomicAdd(sum, WEIGHT * table.data[picks[i]]);
}}
int main() {{ return '}}'; }}
"""


@pytest.mark.parametrize(
    ("kernel", "answer", "lines"),
    [
        ("scale", "2 * lambda_ * in_", ["dims: [size]", "  FACTOR: 2 ", "{BLOCK_SIZE: block}", "dtypes: [float32]"]),
        ("total", "4 * data[picks].sum(dtype=float)", ["picks: {role: in,", "params: {WEIGHT: 4}", "- zero: sum"]),
    ],
)
def test_a_draft_runs_at_once_and_one_line_verifies_it(anywhere, kernel, answer, lines):
    anywhere.write("my code/my.cu", SEVERAL)
    assert anywhere.cli("new", "mine", "--from", f"my code/my.cu:{kernel}").code == 0
    drafted = (anywhere.root / "conf/kernel/mine.yaml").read_text().splitlines()
    assert all(any(text in line and "# guess: " in line for line in drafted) for text in lines)
    row = anywhere.run(kernel="mine", size=1001)
    assert row.status == "unverified" and "not written yet" in row.message

    reference = anywhere.root / "kernels/mine/reference.py"
    draft = reference.read_text()
    for line, status in ((answer, "ok"), (f"1 + {answer}", "wrong")):
        reference.write_text(draft.replace("NotImplemented", line))
        assert anywhere.run(kernel="mine", size=1001).status == status
    assert "nothing was written" in anywhere.cli("new", "mine", "--from", "my code/my.cu:scale").err


def test_a_draft_of_an_overloaded_kernel_with_an_enum_and_an_image(project):
    project.write(
        "my.cu",
        """namespace lib { enum class Op : int { COPY, NEGATE };
        template <Op op, class T> __global__ void k(const T* x, T* y, int width, int height, Op unused) {
            int i = (blockIdx.y * blockDim.y + threadIdx.y) * width + blockIdx.x * blockDim.x + threadIdx.x;
            y[i] = op == Op::COPY ? x[i] : -x[i];
        }
        template <Op op, class T> __global__ void k(T* y) {} }""",
    )
    assert project.cli("new", "k", "--from", "my.cu").code == 0
    project.write("kernels/k/reference.py", "def reference(x, op): return -x if op else x")
    assert [row.status for row in project.sweep(size="16x48", params={"op": [0, 1]})] == ["ok", "ok"]
    assert project.run(size=16, dtype="float64", **{"kernel.dtypes.0": "float64"}).status == "ok"


def test_a_draft_keeps_to_the_launch_bounds_and_tells_its_floats_apart(project):
    project.write(
        "my.cu",
        f"""constexpr int warps = 3;
        __global__ void __launch_bounds__(32 * warps) k(float a, float b, const float* x, float* y, int n) {{
            {INDEX} if (i < n) y[i] = a * x[i] + b;
        }}""",
    )
    assert project.cli("new", "k", "--from", "my.cu").code == 0
    for answer, status in (("a * x + b", "ok"), ("b * x + a", "wrong")):
        project.write("kernels/k/reference.py", f"def reference(a, b, x): return {answer}")
        row = project.run(size=1000)
        assert (row.status, row.block) == (status, 96)


def test_a_draft_has_the_block_that_the_source_is_written_for_and_the_lanes_of_its_types(project):
    project.write(
        "my.cu",
        """#include <cuda_fp8.h>
        constexpr int TILE = 64;
        __global__ void k(const __nv_fp8_e4m3* x, const __nv_fp8x2_e5m2* pairs, float* y, int n) {
            int i = blockIdx.x * TILE + threadIdx.x;
            if (i < n) y[i] = float(x[i]) + float2(pairs[i]).y;
        }""",
    )
    assert project.cli("new", "k", "--from", "my.cu").code == 0
    project.write("kernels/k/reference.py", "def reference(x, pairs): return x.astype('f') + pairs[:, 1].astype('f')")
    row = project.run(size=1000)
    assert (row.status, row.block) == ("ok", 64)


@pytest.mark.parametrize(
    ("body", "block"),
    [
        ("__attribute__((shared)) float s[(128)]; int tid = threadIdx.x; s[tid] = 0;", "128"),
        ("__attribute__((shared)) float warps[32]; warps[w] = 0; x = warps[threadIdx.x];", None),
        ("int i = blockIdx.x * B + threadIdx.x;", "B"),
        ("int i = blockIdx.x * blockDim.x + threadIdx.x;", None),
        ("for (int i = blockIdx.x * 512 + threadIdx.x; i < end; i += blockDim.x) {}", None),
    ],
)
def test_the_block_that_a_body_is_written_for(body, block):
    assert block_of(body) == block


@pytest.mark.parametrize(
    ("source", "choice", "complaint"),
    [
        (SEVERAL, "my.cu", "several kernels; choose one, as in --from my.cu:lib::scale\n  lib::scale\n  total\n"),
        (SEVERAL, "my.cu:totl", "did you mean 'total'?"),
        (SEVERAL, "other.cu", "there is no such file"),
        ('#include "absent.h"', "my.cu", "--include DIR"),
    ],
)
def test_a_draft_that_cannot_be_made_writes_nothing(project, source, choice, complaint):
    project.write("my.cu", source)
    printed = project.cli("new", "mine", "--from", choice)
    assert printed.code == 2 and complaint in printed.err and not (project.root / "conf").exists()


@pytest.mark.parametrize(
    ("body", "extent"),
    [("y[i] = x[i];", None), ("atomicMin(y, x[i]);", "1"), ("*y = total;", "1"), ("y[blockIdx.x] = s.y;", "grid")],
)
def test_a_result_that_is_not_one_for_each_element(body, extent):
    assert extent_of("y", body) == extent


def drafted(project, source, *words):
    project.write("my.cu", source)
    printed = project.cli("new", "k", "--from", "my.cu", *words)
    assert printed.code == 0, printed.err
    return yaml.safe_load((project.root / "conf/kernel/k.yaml").read_text())


def test_roles_follow_from_what_the_compiled_code_does(project):
    described = drafted(
        project,
        f"""struct Pair {{ int n; float *from, *to; }};
        __noinline__ __device__ void move(float* to, float* from) {{ *to = *from; }}
        __global__ void k(float* cached, float* aliased, const float* cast, float* both, float* total, int* least,
                          float* source, float* target, Pair pair, float** table) {{
            {INDEX} float* row = aliased + i;
            const_cast<float*>(cast)[i] = __ldg(cached + i) + *row;
            both[i] *= 2; atomicAdd(total + i / 2, 1); atomicMin(least, i);
            move(target + i, &source[i]); pair.to[i] = pair.from[i]; table[i % 2][i] = 1;
        }}""",
    )
    roles = {}
    for name, buffer in described["buffers"].items():
        roles.setdefault(buffer["role"], []).append(name)
    assert roles == {
        "in": ["cached", "aliased", "source", "from_"],
        "out": ["cast", "total", "target", "to", "table0", "table1"],
        "inout": ["both", "least"],
    }
    assert described["steps"][0] == {"zero": "total"}


def test_a_draft_has_the_constants_the_macros_and_the_defaults(project):
    described = drafted(
        project,
        f"""#ifndef FAST
        #error say how
        #endif
        typedef float Weight;
        namespace taps {{ __constant__ Weight mask[2][RADIUS + 1]; }}
        __constant__ int shift, unread[4], fixed[2] = {{1, 2}};
        template <int WARPS = 2, int THREADS_IN_ALL = 32 * WARPS>
        __global__ void __launch_bounds__(WARPS > 1 ? THREADS_IN_ALL : 32, 1)
        k(T* x, T* y, int n, int times = 3, float bias = 1.f / 4, const T* extra = nullptr) {{
            {INDEX} if (i < n) y[i] = times * x[i] * taps::mask[1][i % 3] + bias + fixed[i % 2] + (shift & 1);
            if (extra) y[i] = extra[i];
        }}""",
        *("-D", "RADIUS=2", "-DT=double", "-DFAST"),
    )
    assert [*described["buffers"]] == ["x", "y", "shift", "taps_mask"]
    answer = "3 * x * taps_mask[1, i % 3] + 0.25 + 1 + i % 2 + (shift & 1)"
    project.write(
        "kernels/k/reference.py",
        f"import numpy\ni = numpy.arange(100)\ndef reference(x, taps_mask, shift): return {answer}",
    )
    row = project.run(size=100)
    assert (row.status, row.block, row.param_times, row.param_RADIUS) == ("ok", 64, 3, 2), row.message


def test_a_launcher_is_drafted_as_a_call(anywhere):
    described = drafted(
        anywhere,
        f"""__constant__ float weight[1];
        template <int B> __global__ void square(float* x, float* y, int n) {{ {INDEX} if (i < n) y[i] = x[i] * x[i]; }}
        __global__ void add(float* y, float* to, int n) {{ {INDEX} if (i < n) atomicAdd(to + i / 2, *weight * y[i]); }}
        void check(cudaError_t) {{}}
        void first(float* a, float* b, int n, cudaStream_t s) {{ square<96><<<n / 96 + 1, 96, 0, s>>>(a, b, n); }}
        void run(float* x, float* y, float* pairs, int n, cudaStream_t stream = 0);
        void run(float* x, float* y, float* pairs, int n, cudaStream_t stream) {{
            check(cudaMemsetAsync(pairs, 0, n * sizeof(float), stream));
            float* squares = y;
            first(x, squares, n, stream);
            add<<<(n + 63) / 64, 64, 0, stream>>>(y, pairs, n);
        }}
        int main(int, char**) {{ run(nullptr, nullptr, nullptr, 0); }}""",
    )
    assert described["steps"] == [{"call": "run", "args": ["x", "y", "pairs", "n", "stream"]}]
    assert [buffer["role"] for buffer in described["buffers"].values()] == ["in", "out", "out", "in"]
    answer = "{'y': x * x, 'pairs': np.bincount(np.arange(n) // 2, weight * x * x, n)}"
    anywhere.write("kernels/k/reference.py", f"import numpy as np\ndef reference(x, weight, n): return {answer}")
    row = anywhere.run(size=1001)
    assert row.status == "ok", row.message
    assert [(step["name"], step["block"]) for step in row.steps[1:]] == [("square", "96"), ("add", "64")]


def test_only_definitions_and_primary_templates_are_kernels():
    text = """G void declared(int); namespace a::b { template <int N = (1 > 0) + 1> G void k(int n[N], float) { {} }
    template <> G void k<2>(int n[2], float) {} } struct S { void f() {} }; static G void last(void) {}"""
    found = functions_in(text.replace("G", "__attribute__((global))"))
    assert [(kernel.name, len(kernel.parameters)) for kernel in found] == [("a::b::k", 2), ("last", 0)]


def test_a_kernel_by_its_path(project):
    project.kernel(name="sum", defaults=[{"family": "own"}])
    project.write("conf/family/own.yaml", "bytes: 8 * n")
    shutil.move("conf", "other conf")
    project.write("experiments/far.yaml", "kernel: other conf/kernel/sum.yaml")
    for word in ("kernel=other conf/kernel/sum.yaml", f"kernel={project.root}/other conf/kernel/sum", "experiment=far"):
        [kernel] = request(word).kernels.values()
        assert (kernel.name, kernel.spec.family) == ("sum", "own")
    row = project.run(kernel=project.root / "other conf/kernel/sum.yaml")
    assert (row.status, row.kernel, row.bytes) == ("ok", "sum", 8000)
    assert 'kernel="other conf/kernel/sum.yaml"' in row.command


def test_a_file_here_comes_before_a_built_in_kernel_but_only_with_its_suffix(project):
    project.write("sum.yaml", "defaults: [sum]\nabout: mine")
    abouts = [next(iter(request(f"kernel={name}").kernels.values())).spec.about for name in ("sum.yaml", "sum")]
    assert abouts[0] == "mine" != abouts[1]
    assert "no such file" in project.cli("kernel=./copy.yaml").err
    assert "python -m runner new my_sum --from src/my-sum.cu" in project.cli("kernel=src/my-sum.cu").err
