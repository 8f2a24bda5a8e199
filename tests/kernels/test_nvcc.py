"""The host compiler accepts some invalid CUDA, so nvcc compiles every kernel too."""

from dataclasses import replace

import pytest

from runner.backends.cuda.instruments.source import compile_instruments
from runner.config.folders import BUILT_IN_CONF, names_in
from runner.spec.errors import Skipped
from runner.spec.steps.call import Call
from runner.spec.steps.launch import Launch
from runner.toolchain.arguments import type_arguments
from runner.toolchain.nvcc import compile_for_gpu
from tests.support import H100, plans

pytestmark = [pytest.mark.nvcc, pytest.mark.parametrize("cc", [75, 90])]


@pytest.mark.parametrize("name", sorted(names_in(BUILT_IN_CONF, "kernel")))
def test_kernel_compiles_cleanly_and_takes_its_arguments(name, cc):
    [plan] = plans(f"kernel={name}", device=replace(H100, cc=cc))
    try:
        binary = compile_for_gpu(plan.build, cc)
    except Skipped as lack:
        pytest.skip(str(lack))
    assert [module.warnings for module in binary.modules if module.warnings] == []
    for step in (*plan.setup, *plan.steps, *plan.teardown):
        if isinstance(step, Launch | Call):
            parameters = binary.entry(step.entry).parameters
            streams = sum(parameter.is_stream for parameter in parameters)
            assert len(type_arguments(step.entry, step.args, parameters, plan.buffers, streams)) == len(step.args)


def test_the_runners_own_kernels_compile(cc):
    assert b"compare_bytes" in compile_instruments(cc).read_bytes()
