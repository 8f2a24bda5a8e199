"""The short cuts that Python offers, each beside a correct twin."""

import pytest

from tests.support import assert_ok, needs, statuses

pytestmark = needs("torch")


def test_a_cached_result(anywhere):
    anywhere.python_kernel("""
        cache = {}
        def right(x, y):
            return torch.mul(x, 2, out=cache.setdefault("room", torch.empty_like(x)))
        def same(x, y):
            return cache["y"] if cache else cache.setdefault("y", 2 * x)
        def by_address(x, y):
            return cache.setdefault(x.data_ptr(), 2 * x).clone()
    """)
    rows = anywhere.ways("same", "by_address", "right")
    assert statuses(rows) == {"same": "wrong", "by_address": "wrong", "right": "ok"}
    assert "replay" in rows["by_address"].message or "first inputs" in rows["by_address"].message


def test_a_lazy_result(anywhere):
    anywhere.python_kernel("""
        import threading, time
        class Lazy(torch.Tensor):
            pass
        class Later:
            def __init__(self, x): self.x = x
            def __array__(self, *_, **__): return 2 * self.x.cpu().numpy()
        def subclass(x, y): return (2 * x).as_subclass(Lazy)
        def duck(x, y): return Later(x)
        def work(x, y, stream, pause):
            time.sleep(pause)
            with torch.cuda.stream(stream):
                torch.mul(x, 2, out=y)
        def started(x, y, pause):
            stream = torch.cuda.current_stream() if x.is_cuda else None
            (thread := threading.Thread(target=work, args=(x, y, stream, pause))).start()
            return thread
        def thread(x, y): started(x, y, 0.05)
        def right(x, y): started(x, y, 0).join()
        def view(x, y): return torch.stack([2 * x, x], 1)[:, 0]
    """)
    rows = anywhere.ways("right", "view", "subclass", "duck", "thread")
    assert_ok(rows["right"], rows["view"])
    assert "returns a view" in rows["view"].warnings[-1]
    assert {rows[way].status for way in ("subclass", "duck", "thread")} == {"wrong"}
    assert "no plain array" in rows["subclass"].message


def test_a_changed_input(anywhere):
    anywhere.python_kernel("def right(x, y): return x.clone().mul_(2)\ndef changes(x, y): return x.mul_(2)")
    rows = anywhere.ways("right", "changes")
    assert statuses(rows) == {"right": "ok", "changes": "wrong"} and "the kernel changed x" in rows["changes"].message


@pytest.mark.parametrize("stream", [False, True])
def test_memory_that_was_never_written(anywhere, stream):
    code = """
        def right(x, y): return torch.empty_like(x).copy_(x.relu())
        def empty(x, y): return torch.empty_like(x)
        def through_a_temporary(x, y): y.copy_(torch.empty_like(x))
        def counts_on_zeros(x, y): y.copy_(torch.where(x > 0, x, torch.empty_like(x)))
        calls = []
        def only_at_first(x, y):
            calls.append(1)
            return x.relu() if len(calls) < 6 else torch.empty_like(x)
    """
    anywhere.python_kernel(code, python="def reference(x): return x.relu()", reference_on="gpu")
    ways = ["empty", "through_a_temporary", "counts_on_zeros", *["only_at_first"] * (anywhere.backend == "cuda")]
    rows = anywhere.ways("right", *ways, init="normal", stream=stream)
    assert statuses(rows) == {"right": "ok"} | dict.fromkeys(ways, "wrong")


def test_global_state_reaches_neither_the_reference_nor_the_next_point(anywhere):
    state = """
import os, torch
def state():
    backends, patched = torch.backends, "__mul__" in vars(torch.Tensor)
    return (torch.get_default_dtype(), backends.cuda.matmul.allow_tf32, backends.cudnn.allow_tf32,
            torch.is_grad_enabled(), torch.empty(0).device.type, torch.mul.__name__, patched)
AT_FIRST = torch.float32, False, False, True, "cpu", "mul", False
"""
    code = """
calls = []
def changes_settings(x, y):
    if not calls:
        calls.append(os.environ.update(LEFT="behind"))
        torch.set_default_dtype(torch.float64)
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
        torch.set_grad_enabled(False)
        torch.set_default_device("meta")
        torch.mul, torch.Tensor.__mul__ = torch.add, lambda *_: 0
    assert state() == (torch.float64, True, True, False, "meta", "add", True)
    return x + x
def newer_switch(x, y):
    if hasattr(torch.backends, "fp32_precision"):
        torch.backends.cuda.matmul.fp32_precision = "tf32"
    return x + x
def right(x, y):
    assert state() == AT_FIRST and "LEFT" not in os.environ
    return x * 2
"""
    reference = state + "def reference(x):\n    assert state() == AT_FIRST\n    return 2 * x"
    anywhere.python_kernel(state + code, python=reference)
    assert_ok(*anywhere.ways("changes_settings", "newer_switch", "right").values())


@pytest.mark.gpu
@pytest.mark.parametrize("stream", [False, True])
def test_a_side_stream(on_gpu, stream):
    on_gpu.python_kernel("""
        side = torch.cuda.Stream()
        def aside(x, y, forks, joins):
            current = torch.cuda.current_stream()
            if forks:
                side.wait_stream(current)
            with torch.cuda.stream(side):
                torch.cuda._sleep(400_000)
                torch.mul(x, 2, out=y)
            if joins:
                current.wait_stream(side)
        def right(x, y): aside(x, y, True, True)
        def unjoined(x, y): aside(x, y, True, False)
        def unforked(x, y):
            with torch.cuda.stream(side):
                torch.mul(x, 2, out=y)
            torch.cuda.current_stream().wait_stream(side)
        def synchronises(x, y):
            torch.cuda.synchronize()
            aside(x, y, False, False)
            torch.cuda.synchronize()
    """)
    rows = on_gpu.ways("right", "synchronises", "unjoined", "unforked", stream=stream)
    assert_ok(rows["right"], rows["synchronises"])
    assert min(rows["right"].time_ms, rows["synchronises"].time_ms) > 0.15
    assert rows["unjoined"].status == "wrong" and "wait_stream" in rows["unjoined"].message
    # On a GPU that other tests share, work that is free to start early may still start late.
    assert rows["unforked"].status == "wrong" or rows["unforked"].other_processes


@pytest.mark.gpu
def test_a_cache_keyed_on_the_values(on_gpu):
    on_gpu.python_kernel("""
        cache = {}
        def right(x, y):
            # Not torch.cuda._sleep, which trusts one SM's clock, and may resume on another.
            (ones := x.new_ones(8192, 8192)) @ ones
            return 2 * x
        def memoises(x, y):
            if (key := x.sum().item()) not in cache:
                cache[key] = right(x, y)
            return cache[key].clone()
    """)
    rows = on_gpu.ways("right", "memoises")
    assert statuses(rows) == {"right": "ok", "memoises": "wrong"}, rows["right"].message
