"""Kernels whose steps use other kernels."""

import pytest

from runner.spec.errors import ConfigError, Invalid, Skipped
from tests.support import DOUBLE, INDEX, Shared, assert_ok, needs, plans

SCALE = Shared(
    f"__global__ void scale(const float* x, float* y, int n, float by) {{ {INDEX} if (i < n) y[i] = by * x[i]; }}"
)


def scale(project, name="scale", **fields):
    step = {"launch": "scale", "args": ["x", "y", "n", "by"]}
    project.kernel(SCALE, name=name, **{"params": {"by": 2}, "defines": None, "step": step, **fields})


def user(project, *steps, name="k", **fields):
    project.kernel(name=name, **{"params": None, "defines": None, "steps": list(steps), **fields})
    path = project.root / f"conf/kernel/{name}.yaml"
    path.write_text(path.read_text().replace(f"source: {name}.cu\n", ""))


def test_it_runs_the_other_kernel_with_the_params_that_it_gives(anywhere):
    scale(anywhere)
    user(anywhere, {"use": "scale", "params": {"by": "2 + bug * (bug > 0)"}}, params={"bug": 0})
    assert anywhere.broken().status == "wrong"


def test_a_list_hands_on_params_of_the_same_name(project):
    scale(project)
    user(project, {"use": "scale", "params": ["by"]}, params={"by": 3})
    assert [row.status for row in project.sweep(params={"by": [2, 3]})] == ["ok", "wrong"]


def test_first_of_takes_the_first_whose_condition_requirements_and_dtypes_hold(project):
    scale(project, "even", require={"n % 2 == 0": "it takes pairs"}, dtypes=["float32"])
    scale(project, "small", require={"n < 100": "it is for few"})
    uses = [{"use": "even", "name": "even", "when": "n > 10"}, {"use": "small", "name": "small"}]
    user(project, {"first_of": uses}, dtypes=["float32", "float64"])
    taken = [plan.steps[0].name for plan in plans("-m", "kernel=k", "size=20,21,8")]
    assert taken == ["even.scale", "small.scale", "small.scale"]
    assert plans("kernel=k", "size=20", "dtype=f64")[0].steps[0].name == "small.scale"
    with pytest.raises(Skipped, match="it is for few"):
        plans("kernel=k", "size=101")


def test_scratch_is_made_only_for_the_kernel_that_runs(project):
    buffers = {"x": {"role": "in"}, "y": {"role": "out"}, "half": {"role": "scratch"}}
    steps = [{"launch": "scale", "args": ["x", "half", "n", 4]}, {"launch": "scale", "args": ["half", "y", "n", 0.5]}]
    scale(project, "twice", buffers=buffers, steps=steps)
    scale(project)
    user(project, {"first_of": [{"use": "twice", "when": "n < 100"}, {"use": "scale"}]})
    buffers = [list(plan.buffers) for plan in plans("-m", "kernel=k", "size=99,100")]
    assert buffers == [["x", "y", "twice.half"], ["x", "y"]]
    assert_ok(*project.sweep(size=[99, 100]))


def test_a_kernel_in_a_file_and_one_that_uses_a_third(project):
    scale(project)
    user(project, {"use": "scale.yaml"}, name="middle")
    user(project, {"use": "middle"})
    assert_ok(project.run())


def test_resume_follows_the_used_kernel(project):
    scale(project)
    user(project, {"use": "scale"})
    assert_ok(project.run())
    scale(project, params={"by": 3})
    assert project.run(resume=True).status == "wrong"


@needs("torch")
def test_a_python_step_gets_its_own_kernels_params(project):
    project.python_kernel("def right(x, y): y.copy_(2 * x)", name="in_python")
    project.kernel(DOUBLE, name="in_cuda")
    user(project, {"first_of": [{"use": "in_python", "when": "n < 100"}, {"use": "in_cuda"}]})
    assert_ok(*project.sweep(size=[99, 100]))


@pytest.mark.parametrize(
    ("step", "fields", "failure", "words"),
    [
        ({"use": "scael"}, {}, ConfigError, "scale"),
        ({"use": "k"}, {}, ConfigError, "k uses itself"),
        ({"use": "scale", "params": {"bye": 1}}, {}, ConfigError, "scale has no param 'bye'"),
        ({"use": "scale", "params": {"by": "nothing"}}, {}, ConfigError, "unknown name 'nothing'"),
        ({"first_of": [{"zero": "y"}]}, {}, ConfigError, "first_of needs a list of use steps"),
        ({"first_of": [{"use": "scale", "when": False}]}, {}, Skipped, "no kernel of first_of"),
        ({"use": "scale"}, {"buffers": {"y": {"role": "out"}}}, ConfigError, "the buffer 'x', which this kernel lacks"),
        (
            {"use": "scale"},
            {"buffers": {"x": {"role": "in", "shape": [7]}, "y": {"role": "out"}}},
            Invalid,
            r"takes x as float32\[1000\], but k has float32\[7\]",
        ),
    ],
)
def test_a_mistake_is_named(project, step, fields, failure, words):
    scale(project)
    user(project, step, **fields)
    with pytest.raises(failure, match=words):
        plans("kernel=k")
