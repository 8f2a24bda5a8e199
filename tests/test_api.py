import pytest

import runner
from tests.support import DOUBLE


def test_a_script_with_no_main_guard_runs_once(project):
    project.write(
        "script.py",
        """
        import runner
        print("started")
        print(runner.run(kernel="sum", size="1K", backend="emulator").status[0])
        print(list(runner.sweep(kernel="sum", size="1K", block=[256, 512], backend="emulator").block))
        print(len(runner.load("outputs")))
        """,
    )
    out, err = project.spawn("script.py").communicate()
    assert out.splitlines() == ["started", "ok", "[256, 512]", "3"], err


def test_what_is_returned_is_what_is_stored(project):
    project.kernel()
    returned = runner.sweep(kernel="k", size=range(1, 4), backend="emulator")
    assert returned.drop(columns="steps").equals(runner.load().drop(columns="steps"))


def test_a_tuple_is_one_shape_and_a_list_is_an_axis(project):
    rows = project.sweep(kernel="transpose", size=[(3, 5), 4])
    assert [row.shape for row in rows] == ["3x5", "4x4"]


def test_an_edit_between_calls_takes_effect(project):
    project.kernel()
    before = project.run()
    project.kernel(DOUBLE, "def reference(x): return 3 * x")
    after = project.run()
    assert (before.status, after.status) == ("ok", "wrong")
    assert before.point_id == after.point_id and before.source_hash != after.source_hash


def test_bad_arguments_raise(project):
    with pytest.raises(runner.ConfigError, match="did you mean 'block'"):
        runner.run(blok=256)
