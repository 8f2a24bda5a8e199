"""Every run also verifies on signed values, where the YAML leaves an input's values open."""

import shlex

import numpy as np
import pytest

from tests.support import INDEX, SIGNATURE, Shared, assert_ok

RELU = Shared(f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = BUG ? fabsf(x[i]) : fmaxf(x[i], 0); }}")
RELU_REFERENCE = "def reference(x): return x.clip(min=0)"
ROOT_OF_SIZE = Shared(f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = sqrtf(fabsf(x[i])); }}")


def with_x(**fields):
    return {"x": {"role": "in", **fields}, "y": {"role": "out"}}


def test_a_fault_on_negative_values_is_wrong_and_its_command_shows_it_again(anywhere):
    anywhere.kernel(RELU, RELU_REFERENCE)
    row = anywhere.broken()
    assert row.status == "wrong" and "init: {uniform: [0, 1]}" in row.message and row.init == "uniform"
    again = anywhere.cli(*shlex.split(row.message.splitlines()[-1])[3:])
    assert again.code == 1 and row.message.splitlines()[0] in " ".join(again.out.split())


def test_the_point_is_the_same_with_and_without_a_range(project):
    project.kernel(RELU, RELU_REFERENCE)
    left_open = project.run()
    project.kernel(RELU, RELU_REFERENCE, buffers=with_x(init="uniform"))
    assert project.run().point_id == left_open.point_id


@pytest.mark.parametrize("init", [{"uniform": [0, 1]}, "uniform", "k.py:own", "x.npy"], ids=str)
def test_stated_values_are_kept_to(project, init):
    project.kernel(RELU, RELU_REFERENCE + "\ndef own(n, rng): return rng.random(n)", buffers=with_x(init=init))
    np.save(project.root / "conf/kernel/x.npy", np.random.default_rng(0).random(1000, np.float32))
    assert_ok(project.run(params={"bug": 1}))


@pytest.mark.parametrize(
    "reference",
    ["def reference(x): return np.sqrt(x)", "def reference(x):\n    assert x.min() >= 0\n    return np.sqrt(x)"],
)
def test_values_that_have_no_answer_are_not_held_against_a_kernel(project, reference):
    project.kernel(ROOT_OF_SIZE, reference)
    printed = project.cli("kernel=k", "backend=emulator")
    assert printed.code == 0 and "Warning" not in printed.out + printed.err


def test_a_sum_may_cancel_on_them_but_not_drop_its_last_value(anywhere):
    source = f"{SIGNATURE} {{ float sum = 0; for (int i = 0; i < n - BUG; ++i) sum += x[i]; *y = sum; }}"
    buffers = {"x": {"role": "in"}, "y": {"role": "out", "shape": 1}}
    step = {"grid": 1, "block": 1}
    anywhere.kernel(source, "def reference(x): return x.sum(dtype=float)", buffers=buffers, step=step)
    assert anywhere.broken(size=65536).status == "wrong"
