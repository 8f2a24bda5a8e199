"""`inputs`: data that has its own size."""

import numpy as np
import pytest

import runner
from tests.support import INDEX, Shared

GATHER = Shared(f"""
__device__ float kept[4096];
__device__ int calls[4096];
__global__ void k(const float* x, const int* picks, float* y, int count, int bug) {{
    {INDEX} if (i >= count) return;
    if (bug != 2 || !calls[i]++) kept[i] = x[picks[i]] + (bug == 1);
    y[i] = kept[i];
}}""")
FROM_A_FILE = "picks = np.loadtxt(file, np.int32, ndmin=1); x = np.arange(1, 100, dtype=np.float32)"
DRAWN = "picks = np.loadtxt(file, np.int32, ndmin=1); x = np.random.rand(99).astype(np.float32)"
OF_ANY_LENGTH = "picks = rng.integers(0, 99, 5 + seed % 1000, np.int32); x = rng.random(99, np.float32)"


def gathering(project, body=FROM_A_FILE, returned="dict(x=x, picks=picks, count=len(picks))", **fields):
    project.write("conf/kernel/a.txt", "3 1 4 1 5")
    asked = ", ".join(name for name in ("file", "rng", "seed", "size") if name in body)
    project.kernel(
        GATHER,
        f"def inputs({asked}):\n    {body}\n    return {returned}\ndef reference(x, picks): return x[picks]",
        **{
            "inputs": "k.py:inputs",
            "default": None,
            "params": {"bug": 0, "file": "a.txt"},
            "defines": None,
            "buffers": {"y": {"role": "out", "shape": "count"}},
            "step": {"grid": "ceil_div(count, block)", "args": ["x", "picks", "y", "count", "bug"]},
            "bytes": "12 * count",
            **fields,
        },
    )


@pytest.mark.parametrize("body", [FROM_A_FILE, DRAWN, OF_ANY_LENGTH], ids=["fixed", "drawn", "of any length"])
def test_a_wrong_and_a_replayed_answer(anywhere, body):
    gathering(anywhere, body)
    wrong, replayed = anywhere.broken(bugs=2)
    assert wrong.status == replayed.status == "wrong" and "earlier" in replayed.message


def test_each_file_is_a_problem_with_its_own_size_and_rate(timed):
    gathering(timed, returned="dict(x=x, picks=picks, count=len(picks), n=len(picks))")
    timed.write("data/1 é.txt", "7 8")
    changed = timed.write("data/2.txt", "7 8 9")
    sweep = {"params": {"file": "glob(data/*.txt)"}, "block": [32, 64], "resume": True}
    rows = timed.sweep(**sweep)
    assert [(row.status, row.size, row.bytes) for row in rows] == [("ok", 2, 24)] * 2 + [("ok", 3, 36)] * 2
    assert rows[0].data == "file=data/1 é.txt" and "../../data/2.txt" not in rows[0].depends_on
    changed.write_text("1 2 3 4")
    assert [row.size for row in timed.sweep(**sweep)] == [2, 2, 4, 4] and len(runner.load()) == 6
    assert timed.cli("report", "--all").code == 0


def test_a_declared_buffer_keeps_its_role_and_dtype(project):
    body = "picks = np.arange(size); x = rng.random(size)"
    buffers = {"picks": {"role": "in", "dtype": "int32"}, "x": {"role": "in", "dtype": "dtype"}, "y": {"role": "out"}}
    gathering(project, body, buffers=buffers)
    row = project.run(size=7)
    assert (row.status, row.size) == ("ok", 7), row.message


@pytest.mark.parametrize(
    ("body", "returned", "status", "complaint"),
    [
        (
            FROM_A_FILE,
            "dict(x=x, picks=picks, cuont=5)",
            "error",
            "did you mean 'cuont'",
        ),
        (FROM_A_FILE, "dict(x=x, picks=picks, count=5, y=x)", "error", "buffers.y: inputs returns it"),
        (FROM_A_FILE, "dict(x=x, picks=picks, count=5, block=1)", "error", "'block' is already a built-in name"),
        (FROM_A_FILE, "dict(x=x, picks=picks[:0], count=0)", "skipped", "picks has no elements"),
        (FROM_A_FILE, "x, picks", "error", "must return a dict"),
        (FROM_A_FILE, "dict(x='text')", "error", "returned for x is a str"),
        ("open(file + '.absent')", "{}", "error", "k.py:inputs raised FileNotFoundError"),
        ("import os; os._exit(4)", "{}", "crashed", "exited with code 4"),
        ("import time; time.sleep(100)", "{}", "timeout", "raise timeout="),
    ],
)
def test_a_function_that_fails_costs_only_its_point(project, body, returned, status, complaint):
    gathering(project, body, returned)
    row = project.run(timeout=0.3 if status == "timeout" else 60)
    assert row.status == status and complaint in row.message


def test_a_path_never_reaches_a_compiler_unless_it_is_plain(project):
    gathering(project, flags=["-DFILE={file}"])
    np.savetxt(project.root / "$(b).txt", [1], "%d")
    assert "would interpret" in project.run(params={"file": "$(b).txt"}).message


def test_a_dim_that_it_returns_does_not_replace_the_size_that_was_asked_for(project):
    gathering(project, returned="dict(x=x, picks=picks, count=5, n=5)", default={"size": 1000})
    own, same, other = project.run(), project.run(size=5), project.run(size=64)
    assert [(row.status, row.size) for row in (own, same)] == [("ok", 5)] * 2
    assert other.status == "error" and "size=64 was asked for, but the data's is 5" in other.message
