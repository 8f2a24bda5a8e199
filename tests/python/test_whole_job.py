"""What a kernel writer needs of `bench` and `check`: layouts, gradients, work in place, and sweeps of candidates."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import runner
from tests.support import ROOT, assert_ok, needs, statuses

torch = pytest.importorskip("torch")


@pytest.fixture
def bench(anywhere):
    def by_name(candidates, *arguments, **keys):
        frame = runner.bench(candidates, *arguments, **{"backend": anywhere.backend, "timing.samples": 3, **keys})
        return {row.kernel: row for row in frame.astype(object).where(frame.notna(), None).itertuples()}

    return by_name


def twice(x, *_):
    return 2 * x


def as_if_dense(x, *_):
    """What a kernel that ignores strides reads, as far as the memory goes."""
    room = x.untyped_storage().nbytes() // x.itemsize - x.storage_offset()
    return 2 * x.as_strided([room], [1])[torch.arange(x.numel(), device=x.device) % room].view(x.shape)


LAYOUTS = {
    "sliced": (lambda: [torch.randn(30, 64)[:, :32]], (64, 1), 0),
    "stepped": (lambda: [torch.randn(30, 64)[1:, 3::2]], (64, 2), 12),
    "expanded": (lambda: [torch.randn(30, 1).expand(30, 32)], (1, 0), 0),
    "numpy": (lambda: [np.random.rand(30, 64).astype("f")[:, 1:33].T], (1, 64), 4),
}


def test_a_function_gets_the_layout_that_inputs_made(bench):
    for inputs, strides, misalignment in LAYOUTS.values():

        def right(x, expected=(strides, misalignment)):
            assert (x.stride(), x.data_ptr() % 16) == expected
            return 2 * x

        rows = bench({"right": right, "dense": as_if_dense}, inputs, twice)
        assert statuses(rows) == {"right": "ok", "dense": "wrong"}, rows["right"].message
    assert rows["right"].shape == "32x30"


def test_arguments_that_share_memory_still_do_and_gaps_hold_poison(bench):
    def inputs():
        q, _, v = torch.randn(8, 48).chunk(3, 1)
        return [q, v, q]

    def right(q, v, again):
        assert v.data_ptr() - q.data_ptr() == 32 * q.itemsize and again.data_ptr() == q.data_ptr()
        return q + v

    def reads_between(q, v, again):
        return q + v + 0 * q.as_strided(q.shape, q.stride(), q.storage_offset() + 1)

    rows = bench({"right": right, "between": reads_between}, inputs, right, dtype="bfloat16")
    assert statuses(rows) == {"right": "ok", "between": "wrong"}


def test_a_dense_result_in_another_order_is_not_copied_in_the_time(bench):
    candidates = {"columns": lambda x: (2 * x.T.contiguous()).T, "lazy": lambda x: x.mul_(1).mul(2)[:1].expand_as(x)}
    rows = bench(candidates, lambda: [torch.ones(8, 1) * torch.randn(1, 16)], twice)
    assert_ok(*rows.values())
    assert ["returns a view" in str(row.warnings) for row in rows.values()] == [False, True]


def test_dims_cost_no_memory_and_compiling_is_counted(bench):
    def inputs(m, n, k):
        return [torch.randn(m, k), torch.randn(k, n)]

    def slow_at_first(a, b, calls=[]):  # noqa: B006
        calls or calls.append(subprocess.run([sys.executable, "-c", "import time; time.sleep(1)"]))
        return a[:1] @ b[:, :1]

    keys = {"dims": ["m", "n", "k"], "size": [60_000, 60_000, 40]}
    [row] = bench(slow_at_first, inputs, lambda a, b: a[:1] @ b[:, :1], **keys).values()
    assert (row.status, row.shape) == ("ok", "60000x60000x40") and row.compile_s > 1


def test_a_function_may_use_enums_and_settings(bench):
    from torch.nn.attention import SDPBackend, sdpa_kernel

    def attention(x, backend=SDPBackend.MATH):
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        with sdpa_kernel([backend, SDPBackend.MATH]):
            return torch.nn.functional.scaled_dot_product_attention(x, x, torch.ops.aten.sin(x))

    assert_ok(*bench(attention, lambda: [torch.randn(1, 1, 8, 8)], attention).values())


def scaled_tanh(slope=1.0, reuses=False, of_weight=1.0):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            ctx.save_for_backward(w, y := x.tanh())
            return y * w

        @staticmethod
        def backward(ctx, given):
            w, y = ctx.saved_tensors
            of_w = of_weight * (given * y).sum(0)
            return (given if reuses else given.clone()).mul_(slope * w * (1 - y * y)), of_w

    return Function.apply


def test_gradients_are_verified_and_timed(anywhere, bench):
    candidates = {
        "right": scaled_tanh(),
        "reuses": scaled_tanh(reuses=True),
        "slope": scaled_tanh(slope=1.03),
        "weight": scaled_tanh(of_weight=1.03),
        "detached": lambda x, w: (x.tanh() * w).detach(),
    }
    rows = bench(candidates, lambda: [torch.randn(9, 16), torch.randn(16)], lambda x, w: x.tanh() * w, backward=True)
    assert list(statuses(rows).values()) == ["ok", "ok", "wrong", "wrong", "error"]
    assert rows["slope"].message.startswith("grad_input_0:") and rows["weight"].message.startswith("grad_input_1:")
    passes = [step for step in rows["right"].steps if step["registers"] is None]
    assert [step["name"] for step in passes] == ["forward", "backward"]
    if anywhere.backend == "cuda":
        assert rows["right"].time_ms == pytest.approx(sum(step["time_ms"] for step in passes), rel=0.2)
        assert any("elementwise_kernel" in step["name"] and step["registers"] for step in rows["right"].steps)

    def only_x():
        return [torch.randn(9, 16, requires_grad=True), torch.randn(16)]

    assert_ok(*bench(candidates["weight"], only_x, lambda x, w: x.tanh() * w, backward=True).values())


def test_the_gradients_of_a_modules_parameters(anywhere):
    class Scale(torch.nn.Module):
        def __init__(self, name, function):
            super().__init__()
            self.name, self.function = name, function
            self.register_parameter(name, torch.nn.Parameter(torch.linspace(1, 2, 16)))

        def forward(self, x):
            return self.function(x, getattr(self, self.name))

    candidates = {"right": Scale("gain", scaled_tanh()), "off": Scale("weight", scaled_tanh(of_weight=1.1))}
    reference = Scale("weight", lambda x, w: x.tanh() * w)
    keys = {"backward": True, "dtype": ["bfloat16", "float32"], "backend": anywhere.backend}
    rows = runner.bench(candidates, lambda: [torch.randn(9, 16)], reference, **keys)
    assert list(rows.status) == ["ok", "wrong"] * 2, list(rows.message)
    assert rows.message[1].startswith("grad_weight:")


def test_what_mutates_names_is_restored_and_compared(bench):
    def inputs():
        return [torch.randn(8, 32)[:, :16], torch.randn(8, 16)]

    def step(p, g):
        p -= 0.5 * g

    candidates = {
        "right": lambda p, g: p.add_(g, alpha=-0.5) is None or None,
        "idle": lambda p, g: None,
        "both": lambda p, g: step(p, g) or g.zero_() is None or None,
        "gaps": lambda p, g: step(p, g) or p.as_strided([1], [1], p.storage_offset() + 16).zero_() is None or None,
    }
    rows = bench(candidates, inputs, step, mutates=["p"])
    assert list(statuses(rows).values()) == ["ok", "wrong", "wrong", "wrong"], rows["right"].message
    assert "mutates=" in rows["both"].message
    assert "did you mean 'p'" in bench(step, inputs, step, mutates="P")["step"].message

    def returning(x, w):
        return x.mul_(w)

    [row] = bench(returning, inputs, returning, mutates=[0], backward=True).values()
    assert row.status == "ok" and "view" not in str(row.warnings), row.message


def product_that_saves_memory(slope=1.0, hands_over=True):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b):
            ctx.save_for_backward(a, b)
            return a * b

        @staticmethod
        def backward(ctx, given):
            a, b = (saved.data for saved in ctx.saved_tensors)
            of_a, of_b = slope * given * b, given * a
            a.copy_(of_a), b.copy_(of_b)
            return (a, b) if hands_over else (of_a, of_b)

    return Function.apply


def test_a_mutated_input_may_become_its_own_gradient(bench):
    def inputs():
        return [torch.randn(8, 32)[:, :16], torch.randn(8, 16)]

    candidates = {
        "plain": lambda a, b: a * b,
        "saves": product_that_saves_memory(),
        "slope": product_that_saves_memory(slope=1.03),
        "spoils": product_that_saves_memory(hands_over=False),
    }
    rows = bench(candidates, inputs, torch.mul, backward=True, mutates=[0, 1])
    assert list(statuses(rows).values()) == ["ok", "ok", "wrong", "wrong"], rows["saves"].message
    [unnamed] = bench(candidates["saves"], inputs, torch.mul, backward=True).values()
    assert unnamed.status == "wrong" and "mutates=" in unnamed.message


def test_candidates_sizes_and_dtypes_are_one_sweep(anywhere):
    def reference(x):
        with Path("references").open("a") as log:
            log.write(f"{x.device.type} {x.shape} {x.dtype} {x.flatten()[0]}\n")
        return 2 * x

    def inputs(shape):
        return [torch.randn(shape)]

    candidates = {"sum": lambda x: x + x, "triple": lambda x: 3 * x}
    keys = {"size": [(1, 64), (8, 32)], "dtype": ["float16", "float32"], "backend": anywhere.backend}
    rows = runner.bench(candidates, inputs, twice, baseline="reference", **keys)
    assert len(rows) == 12 and rows.sweep_id.nunique() == 1 and set(rows.family) == {"twice"}
    assert list(rows.status) == ["ok", "wrong", "ok"] * 4 and list(rows.baseline) == [False, False, True] * 4
    assert rows.vs_baseline.notna().sum() == (8 if anywhere.backend == "cuda" else 0)
    runner.bench(dict.fromkeys("abc", twice), inputs, reference, size=(4, 4), backend=anywhere.backend)
    # One for each draw, though the first may be run again to time it.
    assert 2 <= len(Path("references").read_text().splitlines()) <= 6
    assert list(runner.bench(twice, lambda n: [torch.randn(n)], twice, size=[8, 16], backend="emulator")["size"]) == [
        8,
        16,
    ]
    with pytest.raises(runner.ConfigError, match="did you mean 'sum'"):
        runner.bench(candidates, inputs, twice, baseline="summ")


def matrix(rows, cols):
    return [torch.randn(rows, cols)]


def test_check_shrinks_a_failure_to_a_call_that_can_be_pasted(project):
    for function, needed in [
        (as_if_dense, "layout="),
        (lambda x: 2 * x.clamp(max=30), "init="),
        (lambda x: torch.cat([2 * x[:, :40], x[:, 40:]], 1), "size=(1, 41)"),
    ]:
        with pytest.raises(runner.CheckFailed) as failed:
            runner.check(function, matrix, twice, dims=["rows", "cols"], backend="emulator", fail_fast=True, budget=200)
        call = str(failed.value).splitlines()[-1].strip()
        assert needed in call and call.startswith("runner.bench(function, matrix, twice, dims=")
        assert list(eval(call).status) == ["wrong"]


def test_check_passes_over_what_a_function_refuses_but_not_its_slips(project):
    def choosy(x):
        assert x.is_contiguous() and x.shape[1] % 2 == 0
        if x.dtype == torch.bfloat16:
            raise TypeError("no bfloat16")
        return x + x

    def inputs(rows, cols, dtype):
        return [torch.randn(rows, cols, dtype=dtype)]

    keys = {"dims": ["rows", "cols"], "backend": "emulator", "fail_fast": True}
    tried = runner.check(choosy, inputs, twice, init=None, size=(4, 6), budget=200, seed=0, **keys)
    assert set(tried.dtype[tried.status == "ok"]) == {"float32", "float16"}
    assert set(tried.layout[tried.status == "error"].dropna()) >= {"transposed:0", "stepped:0"}
    with pytest.raises(runner.CheckFailed, match="view size is not compatible"):
        runner.check(lambda x: 2 * x.view(-1).view(x.shape), matrix, twice, size=(4, 6), budget=200, **keys)


@pytest.mark.gpu
def test_a_write_past_a_tensor_that_the_function_made(on_gpu):
    def doubled(x, beyond):
        y = torch.empty_like(x)
        past = {"data": (y.data_ptr(), False), "shape": (len(x) + beyond,), "typestr": "<f4", "version": 2}
        torch.as_tensor(type("Memory", (), {"__cuda_array_interface__": past})(), device="cuda").fill_(1)
        return torch.mul(x, 2, out=y)

    candidates = {"within": lambda x: doubled(x, 0), "past": lambda x: doubled(x, 3)}
    rows = runner.bench(candidates, lambda: [torch.randn(1000)], twice)
    assert list(rows.status) == ["ok", "wrong"], list(rows.message)
    assert (
        "written past the end, at index 1,000 (3 values" in rows.message[1] and "test_whole_job.py:" in rows.message[1]
    )


@needs("triton")
def test_the_example(anywhere):
    out, errors = anywhere.spawn(ROOT / "examples/rms_norm.py").communicate()
    assert "no fault in" in out and set(runner.load().status) == {"ok"}, out + errors
