"""A row tells of the kernel, the size, the inputs and the checks that really ran."""

import subprocess
from functools import partial

import numpy as np
import pytest

import runner
from tests.support import DOUBLE, needs, points, store_rows, stored_row


def kernel_in(project, folder, factor):
    project.write(f"{folder}/k.py", f"def reference(x): return {factor} * x")
    (project.root / folder / "k.cu").unlink(missing_ok=True)
    (project.root / folder / "k.cu").symlink_to(DOUBLE.file())
    fields = "buffers: {x: {role: in}, y: {role: out}}\nsteps: [{launch: k, args: [x, y, n]}]\n"
    project.write(f"{folder}/k.yaml", f"source: k.cu\ndefault: {{size: 100}}\nreference: k.py:reference\n{fields}")


@pytest.mark.parametrize("other", ["b", ".", "conf/kernel"])
def test_kernels_of_one_name_stay_apart_and_an_edited_one_remains_itself(project, other):
    kernel_in(project, "a", 3)
    kernel_in(project, other, 2)
    wrong, right = project.run(kernel="a/k.yaml", tag="a"), project.run(kernel=f"./{other}/k.yaml", tag="b")
    assert (wrong.status, right.status, wrong.defined_in) == ("wrong", "ok", "a/k.yaml")
    assert project.cli("compare", "a", "b").code == 2
    project.sweep(kernel=["a/k.yaml", f"./{other}/k.yaml"])
    shown = project.cli("report", "--no-page").out
    assert "1 wrong, 1 ok" in shown and "k (a/k.yaml)" in shown

    kernel_in(project, "a", 2)
    mended = project.run(kernel=str(project.root / "a/../a/k.yaml"), resume=True, tag="mended")
    assert (mended.tag, mended.point_id, mended.defined_in) == ("mended", wrong.point_id, wrong.defined_in)
    assert "1 now ok" in project.cli("compare", "a", "mended").out


def test_a_row_from_before_the_column_pairs_with_its_kernel(project):
    store_rows("old", [stored_row()])
    store_rows("new", [stored_row(defined_in="a/k.yaml", time_ms=2.0)])
    assert "1 slower" in project.cli("compare", "old", "new").out


def scaled(x, factor=2):
    return factor * x


@needs("torch")
def test_functions_of_one_name_stay_apart_unless_they_are_given_it(project):
    bench = partial(runner.bench, inputs=lambda: [np.ones(4, np.float32)], reference=scaled, backend="emulator")
    for function in (lambda x: 3 * x, lambda x: 2 * x, partial(scaled, factor=3), scaled):
        bench(function)
    assert "2 wrong, 2 ok" in project.cli("report", "--all", "--no-page").out
    for function in (lambda x: 3 * x, lambda x: 2 * x):
        bench(function, name="mine")
    assert project.cli("report", "kernel=mine", "--no-page").out.startswith("1 ok;")


def test_an_experiments_sizes_hold_unless_they_are_too_large_to_emulate(project):
    project.kernel(default={"size": "16M", "emulator_size": 256})
    project.write("experiments/sizes.yaml", "kernel: k\nsweep: {size: [1, 33, 100000, 128M]}")
    assert [row.size for row in project.sweep(experiment="sizes")] == [1, 33, 100000, 256]
    assert project.run().size == 256
    assert [point.size for point in points("experiment=sizes")][-1] == (2**27,)


@pytest.mark.parametrize("init", ["negative", "large_negative", "signed"])
@pytest.mark.parametrize(
    ("own", "said"), [({"uniform": [0, 4]}, "uniform"), ("arange", "arange"), ({"normal": [-1, 4]}, None)]
)
def test_init_names_the_values_that_the_inputs_had(project, init, own, said):
    python = "def reference(x):\n    print('below zero', bool((x < 0).any()))\n    return 2 * x"
    project.kernel(python=python, buffers={"x": {"role": "in", "init": own}, "y": {"role": "out"}})
    printed = project.cli("kernel=k", f"init={init}", "backend=emulator")
    assert runner.load().init[0] == (said or init) and f"below zero {not said}" in printed.out
    assert (f"init={init} has no effect" in printed.err) == bool(said)


def test_no_unsigned_input_is_negative(project):
    assert project.run(kernel="sort_8", size=100, init="negative").init == "uniform"


def test_a_row_is_sanitized_only_if_its_steps_were_watched(project):
    project.kernel(require=["n > 1"])
    watched, skipped = project.sweep(size=[2, 1], sanitize=True)
    assert (watched.sanitized, skipped.sanitized) == (True, False)
    assert not project.run(sanitize=True, verify=False).sanitized
    assert not project.run(sanitize=True, **{"kernel.steps.0.launch": "absent"}).sanitized


@needs("torch")
def test_a_python_step_is_not_sanitized_without_a_gpu(project):
    project.python_kernel("def right(x, y): return 2 * x")
    row = project.run(sanitize=True)
    assert (row.status, row.sanitized) == ("ok", False)
    assert project.run(sanitize=True, resume=True).run_id == row.run_id


def test_the_commit_says_when_it_is_not_what_ran(project):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *words], text=True).strip()

    project.kernel()
    project.write("notes.txt", "")
    git("init", "-q")
    assert project.run().git_commit is None
    git("add", "notes.txt")
    git("commit", "--no-verify", "-m", "Notes")
    assert project.run().git_commit == git("rev-parse", "HEAD") + "-dirty"
    git("add", "conf")
    git("commit", "--no-verify", "-m", "Kernel")
    assert project.run().git_commit == git("rev-parse", "HEAD")
    project.write("notes.txt", "edited")
    assert project.run().git_commit == git("rev-parse", "HEAD") + "-dirty"
