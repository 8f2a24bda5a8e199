"""Kernels that are dicts. None needs PyTorch."""

import numpy as np
import pytest

import runner
from tests.support import DOUBLE, assert_ok

KERNEL = {
    "code": DOUBLE,
    "default": {"size": 1000},
    "buffers": {"x": {"role": "in"}, "y": {"role": "out", "dtype": np.float32}},
    "steps": [{"launch": "k", "args": ("x", "y", "n")}],
    "reference": lambda x: 2 * x,
}


def test_inline_code_and_a_lambda(anywhere):
    rows = anywhere.sweep(kernel=[KERNEL, KERNEL | {"reference": lambda x: 3 * x}, KERNEL | {"name": "mine"}])
    assert {row.kernel: row.status for row in rows} == {"k": "ok", "k_2": "wrong", "mine": "ok"}
    assert rows[0].command is None and "<function lambda>" in rows[0].config and "__global__" in rows[0].config


def test_resume_follows_the_code_and_what_a_closure_holds(project):
    def run(factor, code=DOUBLE):
        return project.run(kernel=KERNEL | {"code": code, "reference": lambda x: factor * x}, resume=True)

    assert run(2).run_id == run(2).run_id
    assert [run(3).status, run(2, DOUBLE.replace("2 *", "3 *")).status] == ["wrong", "wrong"]


def test_a_family_headers_inits_and_overrides(project):
    project.write("factor.h", "#define FACTOR 2")
    project.write("conf/family/scaling.yaml", "bytes: 8 * n")
    kernel = KERNEL | {
        "defaults": [{"family": "scaling"}],
        "code": '#include "factor.h"\n' + DOUBLE.replace("2 *", "FACTOR *"),
    }
    kernel["buffers"] = KERNEL["buffers"] | {"x": {"role": "in", "init": lambda n, rng: rng.random(n)}}
    rows = project.sweep(kernel=kernel, **{"kernel.flops": [1, 2]})
    assert_ok(*rows)
    assert [(row.family, row.bytes, row.flops) for row in rows] == [("scaling", 8000, 1), ("scaling", 8000, 2)]


def test_mistakes_point_at_their_place(project):
    assert "code.cu(2)" in project.run(kernel=KERNEL | {"code": "\n" + DOUBLE.replace("2 *", "two *")}).message
    assert "test_inline.py:" in project.run(kernel=KERNEL | {"reference": lambda x: x[5000]}).message
    with pytest.raises(runner.ConfigError, match="k: unknown field 'refrence'"):
        runner.run(kernel=KERNEL | {"refrence": abs})
    with pytest.raises(runner.ConfigError, match="source: Field required"):
        runner.run(kernel=KERNEL | {"code": None})


def test_check_takes_a_dict(project):
    with pytest.raises(runner.CheckFailed, match="negative"):
        runner.check(
            kernel=KERNEL | {"reference": lambda x: 2 * abs(x)}, backend="emulator", fail_fast=True, budget=300
        )
