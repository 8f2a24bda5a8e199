"""A kernel's own flags, further units, and linking."""

import shlex

import pytest

from runner.spec.errors import Invalid, Skipped
from runner.toolchain.compilers import CompileError
from runner.toolchain.flags import flags_for
from tests.support import INDEX, SIGNATURE

STANDARD = "-std=c++17"
KNOWN = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_103"]


@pytest.mark.parametrize(
    ("written", "virtual", "real"),
    [
        ("", "90a", "90a"),
        ("-arch=native", "90a", "90a"),
        ("-arch all-major", "90a", "90a"),
        ("-arch=sm_90", "90", "90"),
        ("-arch sm_90a", "90a", "90a"),
        ("--gpu-architecture=sm_80", "80", "90"),
        ("--gpu-architecture compute_80 --gpu-code sm_80,sm_86", "80", "90"),
        ("-arch=compute_80 -code=sm_80 sm_86", "80", "90"),
        ("-arch=sm_52", "75", "90"),
        ("-gencode arch=compute_90a,code=sm_90a -gencode arch=compute_90,code=compute_90", "90a", "90a"),
        ("-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_100,code=sm_100", "80", "90"),
        ("--generate-code arch=compute_86,code=[sm_86,compute_86]", "86", "90"),
        ("--generate-code=arch=compute_90 code=sm_90", "90", "90"),
    ],
)
def test_each_spelling_of_an_architecture(written, virtual, real):
    words = flags_for(["-O3", *shlex.split(written), "-Xptxas", "-arch=x"], 90, KNOWN, STANDARD).words
    gencode = f"-gencode=arch=compute_{virtual},code=sm_{real}"
    assert words == (gencode, "-std=c++17", "-lineinfo", "-O3", "-Xptxas", "-arch=x")


def test_an_architecture_that_cannot_run_or_is_none():
    with pytest.raises(Skipped, match="ask for sm_90a, which sm_100 cannot run"):
        flags_for(["-arch=sm_90a"], 100, KNOWN, STANDARD)
    with pytest.raises(Invalid, match="'hopper' names no architecture"):
        flags_for(["-arch=hopper"], 90, KNOWN, STANDARD)


@pytest.mark.parametrize("written", ["-std=c++20", "-std c++20", "--std=c++20", "--std c++20"])
def test_a_standard_replaces_the_default(written):
    assert flags_for(written.split(), 90, KNOWN, STANDARD).words[2:] == tuple(written.split())


def test_the_source_is_compiled_as_the_flags_say(anywhere):
    anywhere.kernel(
        f"""{SIGNATURE} {{
        #ifdef __CUDA_ARCH__
            {INDEX} if (i < n) y[i] = (__CUDA_ARCH__ == 750 && __cplusplus > 201703 ? 2 : 3) * x[i];
        #endif
        }}""",
        flags=["--std c++20", "-gencode arch=compute_75", "code=sm_75"],
    )
    assert anywhere.run().status == "ok"
    assert anywhere.run(**{"kernel.flags.1": "-arch=native"}).status == "wrong"


HELPERS = """
__device__ float factors[2] = {1, 2};
static __noinline__ __device__ float own(float value) { return value * factors[1]; }
__device__ float twice(const float* x, int i) { return own(x[i + SHIFT]); }
"""
USES_HELPERS = f"""
__device__ float twice(const float* x, int i);
extern __device__ float factors[2];
static __noinline__ __device__ float own(float value) {{ return value * factors[0]; }}
{SIGNATURE} {{ {INDEX} if (i < n) y[i] = own(twice(x, i)); }}
extern "C" int blocks_for(int n);
void run(const float* x, float* y, int n) {{ k<<<blocks_for(n), 128>>>(x, y, n); }}
"""


@pytest.mark.parametrize("step", [{"launch": "k"}, {"call": "run"}], ids=["launch", "call"])
def test_units_are_compiled_apart_and_linked(anywhere, step):
    anywhere.write("conf/kernel/helpers.cu", HELPERS)
    anywhere.write("conf/kernel/grid.c", "int blocks_for(int class) { return (class + 127) / 128; }")
    steps = [step | {"args": ["x", "y", "n"]}]
    anywhere.kernel(USES_HELPERS, steps=steps, units=["helpers.cu", "grid.c"], defines={"SHIFT": "max(bug, 0)"})
    row = anywhere.broken()
    assert row.status == "wrong" and "helpers.cu" in row.depends_on
    assert anywhere.backend == "cuda" or "helpers.cu:3" in row.message


def test_a_failed_link_gives_its_cause(anywhere):
    source = "int absent(); int run(float* y) { return absent(); }"
    anywhere.kernel(source, steps=[{"call": "run", "args": ["y"]}])
    undefined, missing = anywhere.sweep(**{"kernel.link": [[], ["nonesuch"]]})
    assert "does not link" in undefined.message and "absent()" in undefined.message and "units" in undefined.message
    assert "cannot find -lnonesuch" in missing.message


@pytest.mark.gpu
def test_the_driver_is_linked_by_its_versioned_name(on_gpu):
    source = """#include <cuda.h>
    int run(const float* x, float* y, int n, CUstream s) { return cuMemcpyAsync((size_t)y, (size_t)x, 4 * n, s); }"""
    steps = [{"call": "run", "args": ["x", "y", "n", "stream"]}]
    on_gpu.kernel(source, "def reference(x): return x", steps=steps, link=["cuda"])
    assert [row.status for row in on_gpu.sweep(**{"kernel.flags": [[], ["-lcuda"]]})] == ["ok", "ok"]


def test_a_fatal_message_of_ptxas_keeps_its_cause():
    printed = "ptxas fatal   : (C7602) Insufficient registers (80)\nptxas fatal   : Ptx assembly aborted due to errors"
    assert "Insufficient registers" in str(CompileError(printed))
