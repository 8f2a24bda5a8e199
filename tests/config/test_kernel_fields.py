"""kernel.FIELD=value: an axis, and a part of the point."""

import shlex

import pytest

import runner
from runner.cli.commands.tune import save_experiment
from tests.support import DOUBLE, points, request

TWO = DOUBLE + "\n" + DOUBLE.replace(" k(", " thrice(").replace("2 *", "3 *")


def overrides(*words):
    return [point.overrides for point in points(*words)]


def test_a_swept_field_gives_a_point_for_each_value(project):
    project.kernel(TWO)
    printed = project.cli("-m", "kernel=k", "kernel.steps.0.launch=k,thrice", "backend=emulator")
    project.run()
    rows = runner.load().sort_values("timestamp")
    assert list(rows.status) == ["ok", "wrong", "ok"] and rows.point_id.nunique() == 3
    assert list(rows.overrides.fillna("")) == ["steps.0.launch=k", "steps.0.launch=thrice", ""]
    assert "steps.0.launch=thrice  wrong" in printed.out
    assert project.cli(*shlex.split(rows.command.iloc[1])[3:]).code == 1
    assert project.cli("report", "kernel.steps.0.launch=thrice", "--no-page").out.startswith("1 wrong")
    assert "steps.0.launch=k" in project.cli("report", "--all", "--no-page").out


def test_python_sweeps_a_list_or_the_command_lines_text(project):
    project.kernel(TWO)
    for written in (["k", "thrice"], "k,thrice"):
        assert [row.status for row in project.sweep(**{"kernel.steps.0.launch": written})] == ["ok", "wrong"]


def test_one_point_however_it_is_spelled(project):
    project.kernel()
    for words in (["kernel.about=a", "+kernel.flags=[-DA, -DB]"], ["++kernel.flags=['-DA',-DB]", "kernel.about='a'"]):
        assert project.cli("kernel=k", "backend=emulator", *words).code == 0
    project.run(**{"kernel.flags": [["-DA", "-DB"]], "kernel.about": "a"})
    assert runner.load().point_id.nunique() == 1


def test_lists_ranges_quotes_and_repeats(project):
    assert overrides("-m", "kernel.flags=[-O1,-G],[]") == [("kernel.flags=[-O1,-G]",), ("kernel.flags=[]",)]
    assert overrides("kernel.let.a=range(0.1,0.3,0.1)") == [("kernel.let.a=0.1",), ("kernel.let.a=0.2",)]
    assert overrides("kernel.let.a='min(n, 2)'") == [("kernel.let.a='min(n, 2)'",)]
    words = ("kernel=gemm", "~kernel.tolerance", "kernel.tolerance={atol:1}", "kernel.tolerance={rms:2}")
    [kernel] = request(*words).kernels.values()
    assert kernel.spec.tolerance.terms == (0, 1, 2, 0)


@pytest.mark.parametrize(
    ("word", "cause"),
    [("kernel.about=a,b", "add -m"), ("kernel.let.a=f(", "in quotes"), ("kernel.bytes=m", "with kernel.bytes=m")],
)
def test_bad_overrides_name_their_cause(project, word, cause):
    with pytest.raises(runner.ConfigError, match=cause):
        request(word)


def test_an_experiment_holds_overrides_and_a_saved_one_gives_its_points_back(project):
    project.write("experiments/e.yaml", "kernel.flags: [-O1]\nsweep: {kernel.let.a: [1, 'min(n, 2)']}")
    asked = points("experiment=e")
    assert [point.overrides for point in asked] == [
        ("kernel.flags=[-O1]", f"kernel.let.a={a}") for a in (1, "'min(n, 2)'")
    ]
    assert overrides("experiment=e", "kernel.let.a=3") == [("kernel.flags=[-O1]", "kernel.let.a=3")]
    for chosen in (asked, asked[1:]):
        assert overrides(f"experiment={save_experiment('saved', '', chosen).stem}") == [
            point.overrides for point in chosen
        ]
