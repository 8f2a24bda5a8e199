import numpy as np
import pytest

from tests.support import store_rows, stored_row


def noisy(ms, rng, spread=0.01, count=20, **columns):
    samples = list(ms * rng.lognormal(0, spread, count))
    return stored_row(time_ms=float(np.median(samples)), samples_ms=samples, **columns)


def gate(project, before, after, *options):
    store_rows("a", before)
    store_rows("b", after)
    return project.cli("compare", "a", "b", *options)


@pytest.mark.parametrize(
    ("before", "after", "options", "code", "verdict"),
    [
        (1.0, 1.1, [], 1, "1 slower"),
        (1.0, 1.04, [], 0, "1 unchanged"),
        (1.0, 1.04, ["--threshold", "2%"], 1, "1 slower"),
        (0.004, 0.0048, [], 0, "1 unchanged"),
        (0.004, 0.0048, ["--min-us", "0.5"], 1, "1 slower"),
        (1.0, 0.5, [], 0, "1 faster"),
    ],
)
def test_a_slowdown_must_pass_both_thresholds(project, before, after, options, code, verdict):
    printed = gate(project, [stored_row(time_ms=before)], [stored_row(time_ms=after)], *options)
    assert printed.code == code and verdict in printed.out


def test_many_noisy_pairs_cry_no_wolf_and_hide_no_real_slowdown(project):
    rng = np.random.default_rng(0)
    before, after = ([noisy(1, rng, 0.15, seed=seed) for seed in range(400)] for _ in "ab")
    printed = gate(project, before, after)
    assert printed.code == 0 and "unclear" in printed.out

    printed = gate(project, [noisy(1, rng, seed=999)], [noisy(1.1, rng, seed=999)])
    assert printed.code == 1 and "Regression: 1 slower" in printed.out


def test_launches_may_drift_between_processes_but_only_so_far(project):
    def pipeline(us):
        return [stored_row(time_ms=us / 1e3, steps=[{"name": "pass", "time_ms": us / 4e3}] * 4)]

    drifted = gate(project, pipeline(15.4), pipeline(17.4))
    assert drifted.code == 0 and "1 unclear" in drifted.out
    assert project.cli("compare", "a", "b", "--drift-us", "0").code == 1
    assert gate(project, [], pipeline(18.4)).code == 1


@pytest.mark.parametrize("status", ["wrong", "timeout", "skipped", "unverified"])
def test_a_point_that_is_no_longer_ok_fails_the_gate(project, status):
    failed = stored_row(status=status, time_ms=None, message="the reason")
    printed = gate(project, [stored_row()], [failed])
    assert printed.code == 1 and "no longer ok" in printed.out and "the reason" in printed.out
    assert project.cli("compare", "b", "a").code == 0


def test_only_each_sides_latest_row_counts_and_unpaired_points_are_listed(project):
    printed = gate(project, [stored_row(), stored_row(kernel="gone")], [stored_row(time_ms=2.0), stored_row()])
    assert printed.code == 0 and "1 unchanged, 1 unpaired" in printed.out and "gone" in printed.out


def test_nothing_pairs_across_devices(project):
    printed = gate(project, [stored_row()], [stored_row(device="A100")])
    assert printed.code == 2 and "no point is in both" in printed.err and "A100" in printed.out


@pytest.mark.parametrize(("ticks", "code"), [(1, 0), (2, 1)])
def test_a_coarse_timers_rounding_is_no_regression(project, ticks, code):
    for tag, ms in (("a", 14 * 0.001024), ("b", (14 + ticks) * 0.001024)):
        store_rows("outputs", [stored_row(tag=tag, time_ms=ms, samples_ms=[ms] * 30, tick_ms=0.001024)])
    assert project.cli("compare", "a", "b").code == code


def test_sides_by_tag_sweep_id_and_file(project):
    store_rows("outputs", [stored_row(tag="main", sweep_id="aaaa1111")])
    [file] = (project.root / "outputs").glob("2*.parquet")
    store_rows("outputs", [stored_row(tag="mine", sweep_id="bbbb2222", time_ms=1.2)])
    (project.root / "main").mkdir()
    for sides in (("main", "mine"), ("aaaa1111", "bbbb"), (str(file), "mine")):
        assert project.cli("compare", *sides).code == 1
    assert "whose tags are" in project.cli("compare", "main", "mien").err

    markdown = project.cli("compare", "main", "mine", "--format", "markdown").out
    assert markdown.startswith("Regression: 1 slower") and "| +20.0% | slower |" in markdown


@pytest.mark.parametrize(("places", "code"), [([1.0, 1.07], 0), ([1.0, 1.01], 1)])
def test_a_difference_that_placement_gives_too_is_no_regression(project, places, code):
    store_rows("outputs", [stored_row(tag="a", placements_ms=places), stored_row(tag="b", time_ms=1.07)])
    assert project.cli("compare", "a", "b").code == code


@pytest.mark.parametrize("side", "ab")
def test_a_file_that_cannot_be_read_fails_the_gate(project, side):
    assert gate(project, [stored_row(tag="t")], [stored_row(tag="t")]).code == 0
    project.write(f"{side}/20260101-cut-short.parquet", b"PAR1")
    for printed in (project.cli("compare", "a", "b"), project.cli("compare", "t", "t", "--results", side)):
        assert printed.code == 2 and "cut-short.parquet cannot be read" in printed.err


def test_two_kernels_of_a_family_are_set_side_by_side(project):
    old = [stored_row(kernel="old", size=size, tag="a") for size in (1024, 4096)]
    new = [stored_row(kernel="new", size=1024, block=block, time_ms=ms, tag="b") for block, ms in ((64, 3), (32, 0.5))]
    store_rows("outputs", [*old, *new, stored_row(kernel="other", family="g", size=1024)])
    for sides in (["old", "new"], ["a", "b"]):
        printed = project.cli("compare", *sides)
        assert printed.code == 0 and "old -> new" in printed.out and "1 faster, 1 unpaired" in printed.out
    assert project.cli("compare", "new", "old").code == 1
    assert "Nothing was compared" in project.cli("compare", "old", "other").out
