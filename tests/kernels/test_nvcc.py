"""The host compiler accepts some invalid CUDA, so nvcc compiles every kernel too."""

from dataclasses import replace

import pytest

from runner.backends.cuda.instruments.source import compile_instruments
from runner.config.folders import BUILT_IN_CONF, names_in
from runner.spec.errors import Skipped
from runner.spec.steps.call import Call
from runner.spec.steps.launch import Launch
from runner.toolchain import unit
from runner.toolchain.arguments import type_arguments
from runner.toolchain.compilers import require_nvcc
from runner.toolchain.nvcc import compile_for_gpu
from tests.support import H100, plans

pytestmark = [pytest.mark.nvcc, pytest.mark.parametrize("cc", [75, 90])]


def device_code_warnings(build, cc, folder):
    """Of a library. Its host code, which is most of the compile, is the same for every target."""
    source = unit.write_unit(folder, "unit.cu", unit.library_unit(build, build.calls))
    return require_nvcc().run([source, "-cubin", "-std=c++17", f"-arch=sm_{cc}", *build.flags], folder, build.include)


@pytest.mark.parametrize("name", sorted(names_in(BUILT_IN_CONF, "kernel")))
def test_kernel_compiles_cleanly_and_takes_its_arguments(name, cc, tmp_path):
    [plan] = plans(f"kernel={name}", device=replace(H100, cc=cc))
    build = plan.build
    if cc != H100.cc and build.calls and not build.link:
        assert device_code_warnings(build, cc, tmp_path) == ""
        build = replace(build, calls=())
    try:
        binary = compile_for_gpu(build, cc)
    except Skipped as lack:
        pytest.skip(str(lack))
    assert [module.warnings for module in binary.modules if module.warnings] == []
    for step in (*plan.setup, *plan.steps, *plan.teardown):
        if isinstance(step, Launch | Call) and step.entry in (*build.kernels, *build.calls):
            parameters = binary.entry(step.entry).parameters
            streams = sum(parameter.is_stream for parameter in parameters)
            assert len(type_arguments(step.entry, step.args, parameters, plan.buffers, streams)) == len(step.args)


def test_the_runners_own_kernels_compile(cc):
    assert b"compare_bytes" in compile_instruments(cc).read_bytes()
