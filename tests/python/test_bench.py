import importlib.util
import os
import sysconfig
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest

import runner
from runner.worker import process
from tests.support import assert_ok, needs

torch = pytest.importorskip("torch")

PROBLEM = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        torch.manual_seed(0)
        self.conv = nn.Conv2d(features, features, 3)

    def forward(self, x, scale):
        return torch.relu(self.conv(x)) * scale

class ModelNew(Model):
    def forward(self, x, scale):
        return self.conv(x).clamp_(min=0).mul_(scale)

class Forgetful(Model):
    def forward(self, x, scale):
        return self.conv(x) * scale

def get_inputs():
    return [torch.randn(2, 32, 16, 16), 1.5]
"""


@pytest.fixture
def bench(anywhere):
    def one_row(*arguments, **keys):
        frame = runner.bench(*arguments, **{"backend": anywhere.backend, "timing.samples": 3, **keys})
        [row] = frame.astype(object).where(frame.notna(), None).itertuples()
        return row

    return one_row


def imported(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def vector():
    return [torch.randn(1000)]


def test_modules_run_as_they_are(anywhere, bench):
    problem = imported(anywhere.write("problem.py", PROBLEM))
    keys = {"inputs": problem.get_inputs, "reference": problem.Model(32)}
    rows = [bench(problem.ModelNew(32), **keys, **more) for more in ({}, {"reference_on": "gpu"}, {"dtype": "f64"})]
    assert_ok(*rows)
    first = rows[0]
    assert (first.kernel, first.family, first.shape, first.command) == ("ModelNew", "Model", "2x32x16x16", None)
    assert [(row.dtype, row.cpu_ms is None) for row in rows] == [
        ("float32", False),
        ("float32", True),
        ("float64", False),
    ]
    assert bench(problem.Forgetful(32), **keys).status == "wrong"
    assert len(runner.load()) == 4


def test_arguments_arrive_as_they_were_made(bench):
    def inputs():
        return {"x": torch.randn(8, 5).T, "scale": torch.tensor(2.0), "parts": [torch.ones(8), None], "mode": "sum"}

    def function(x, scale, parts, mode, extra=0):
        assert (x.stride(), scale.shape, parts[1], mode) == ((1, 5), (), None, "sum")
        return (x * scale).sum(1), x.argmax() + extra

    assert_ok(bench(function, inputs, function, params={"extra": 1}))
    row = bench(function, inputs, lambda **given: function(**given), params={"extra": 1})
    assert row.status == "wrong" and row.message.startswith("output_1:") and row.param_extra == 1


def test_numpy_inputs_reach_the_reference_as_arrays(bench):
    def inputs(n, rng, dtype):
        return [rng.random(n, dtype)]

    row = bench(lambda x: x.sqrt(), inputs, lambda x: np.sqrt(x.astype(np.float64)), size=300, bytes="8 * n")
    assert_ok(row)
    assert (row.size, row.bytes) == (300, 2400)
    assert "would change nothing" in bench(torch.sin, vector, torch.sin, size=300).message


def test_a_result_must_be_like_the_references(bench):
    for cheat in (lambda x: x.sin().half(), lambda x: x.sin()[:, None], lambda x: (x.sin(), x)):
        row = bench(cheat, vector, torch.sin)
        assert row.status == "wrong" and "not the reference's output as float32[1000]" in row.message
    assert bench(lambda x: None, vector, torch.sin).status == "error"
    assert bench(torch.sin, vector).status == "unverified"


def test_inputs_are_drawn_anew_for_each_seed(bench):
    def replays(x, kept=[]):  # noqa: B006
        kept.append(x.sin())
        return kept[0].clone()

    assert bench(replays, vector, torch.sin).status == "wrong"
    errors = [bench(lambda x: x + 1, vector, lambda x: x, seed=seed).message for seed in (0, 1, 0)]
    assert errors[0] == errors[2] != errors[1]


def test_the_callers_settings_go_with_the_function_but_tf32_not_with_the_reference(bench):
    def expecting(precision):
        return lambda x: x + (torch.get_float32_matmul_precision() != precision)

    torch.set_float32_matmul_precision("high")
    torch.set_default_dtype(torch.float64)
    try:
        row = bench(expecting("high"), vector, expecting("highest"))
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.set_default_dtype(torch.float32)
    assert (row.status, row.dtype, row.max_abs_err) == ("ok", "float64", 0)
    assert bench(expecting("high"), vector, expecting("highest")).status == "wrong"


def test_the_idle_worker_keeps_no_tensor(project):
    def inputs(n):
        Path("pid").write_text(str(os.getpid()))
        return [torch.rand(n)]

    def resident_after(count):
        process.dismiss_all()
        weights = torch.rand(count)
        row = runner.bench(lambda x: x * weights, inputs, lambda x: weights * x, size=count, backend="emulator")
        assert list(row.status) == ["ok"]
        return psutil.Process(int(Path("pid").read_text())).memory_info().rss

    assert resident_after(2**24) - resident_after(1) < 4 * 2**24


@pytest.mark.gpu
@needs("cupy")
def test_cupy_arrays(on_gpu):
    import cupy

    rows = runner.bench(lambda x: x * x, lambda: [cupy.random.rand(50, 70)], lambda x: x**2, stream=True)
    assert list(rows.status) == ["ok"], rows.message[0]


def test_a_backward_pass(bench):
    def gradient(x):
        return torch.autograd.grad(x.sin().sum(), x)

    assert_ok(bench(gradient, lambda: [torch.randn(99, requires_grad=True)], torch.cos))


def test_functions_in_files(anywhere, bench):
    anywhere.write("mine.py", "def inputs():\n    import torch\n    return [torch.rand(9)]\ndef f(x): return x * x")
    row = bench("mine.py:f", "mine.py:inputs", lambda x: x**2)
    assert_ok(row)
    assert bench("mine.py:f", "mine.py:inputs", lambda x: x**2).max_abs_err == row.max_abs_err


def test_bad_arguments_are_named(project):
    lock = threading.Lock()
    with pytest.raises(runner.ConfigError, match=r"cannot be sent to the worker .*lock"):
        runner.bench(lambda x: lock and x, vector)
    with pytest.raises(runner.ConfigError, match="inputs must be a function"):
        runner.bench(torch.sin, vector())
    with pytest.raises(runner.ConfigError, match="did you mean 'tolerance'"):
        runner.bench(torch.sin, vector, tolerence="exact")
    with pytest.raises(runner.ConfigError, match="give an instance"):
        runner.bench(torch.nn.ReLU, vector)


def test_compiled_code_stays_compiled(bench):
    def only_if_compiled(x):
        return x.sin() + (0 if torch.compiler.is_compiling() else 1)

    class Module(torch.nn.Module):
        def forward(self, x):
            return only_if_compiled(x)

    (in_place := Module()).compile(backend="eager")
    functions = (
        torch.compile(only_if_compiled, mode="reduce-overhead"),
        torch.compile(Module(), backend="eager"),
        in_place,
    )
    assert_ok(*(bench(function, vector, torch.sin, timeout=5) for function in functions))


@needs("ninja")
def test_an_extension(anywhere, bench):
    from torch.utils.cpp_extension import load_inline

    source = """
        #include <pybind11/pybind11.h>
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", [](pybind11::object x) { return x + x; }); }
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=":")
        # PyTorch's own headers take half a minute to compile.
        quick = {"no_implicit_headers": True} if torch.__version__ >= "2.8" else {}
        extension = load_inline("twice", source, build_directory=str(anywhere.root), **quick)
    assert_ok(*(bench(kernel, vector, lambda x: 2 * x) for kernel in (extension.twice, lambda x: extension.twice(x))))
