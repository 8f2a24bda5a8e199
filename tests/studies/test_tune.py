"""The search runs against a made-up landscape and clock; the GPU tests run the whole command."""

import json
import math
from collections import Counter
from dataclasses import replace

import pytest

import runner
from runner.cli.commands.tune import save_experiment
from runner.studies.tune import tune_problems
from runner.studies.tuner import Standings, Tuner
from runner.sweep.events import Notice, Stored
from tests.support import H100, INDEX, SIGNATURE, points, request, stored_row

GRID = ("-m", "kernel=k", "params.a=range(20)", "params.b=range(20)")


def bowl(a, b, visit):
    return 1 + math.hypot(a - 13, b - 5)


class Landscape:
    """A point takes a second. `ms` gives its time, or its status if it has none."""

    def __init__(self, ms=bowl):
        self.ms, self.batches, self.visits = ms, [], Counter()

    def run(self, batch):
        self.batches.append([tuple(value for _, value in point.params) for point in batch])
        for point, place in zip(batch, self.batches[-1], strict=True):
            self.visits[place] += 1
            ms = self.ms(*place, self.visits[place])
            result = {"status": ms, "time_ms": 0.1 if ms == "unverified" else None} if isinstance(ms, str) else {}
            yield Stored(stored_row(**{"time_ms": ms, **result}), point)

    def tuned(self, words, budget):
        def events():
            yield (yield from Tuner(points(*words), self.run, 4, clock=self.visits.total).run(budget))

        *_, standings = events()
        return standings, [tuple(value for _, value in finalist.point.params) for finalist in standings.finalists]


@pytest.fixture(autouse=True)
def tunable(project):
    pytest.importorskip("optuna")
    project.kernel(params={"a": 0, "b": 0}, defines={"A": "a"}, require={"a + b < 38": "too much"})


def test_a_sweep_that_fits_the_budget_is_tried_whole():
    landscape = Landscape()
    standings, ranking = landscape.tuned(GRID, budget=600)
    assert (standings.tried, len(landscape.visits), ranking[0]) == (400, 400, (13, 5))


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_best_with_a_fifth_of_the_points(seed):
    landscape = Landscape()
    standings, ranking = landscape.tuned([*GRID, f"seed={seed}"], budget=100)
    assert ranking[0] == (13, 5) and standings.tried <= 85 and landscape.visits.total() <= 102
    assert len(landscape.batches[1]) == 4
    assert {place for place, count in landscape.visits.items() if count > 1} == set(ranking)


def test_finalists_take_turns_so_luck_does_not_win_and_ties_are_marked():
    def ms(a, b, visit):
        return {0: 0.97 if visit == 1 else 1.05, 1: 1.0, 2: 1.0002}.get(a, 2.0)

    landscape = Landscape(ms)
    standings, ranking = landscape.tuned(["-m", "kernel=k", "params.a=range(6)"], budget=100)
    assert [a for a, _ in ranking] == [1, 2, 0]
    assert [finalist.tied for finalist in standings.finalists] == [True, True, False]
    assert landscape.batches[-5:] == [[(0, 0), (1, 0), (2, 0)]] * 5


def test_the_least_energy_wins_when_that_is_the_objective():
    def winner(objective, joules=lambda a: 1 + abs(a - 2)):
        def run(batch):
            for point in batch:
                a = dict(point.params)["a"]
                yield Stored(
                    stored_row(time_ms=1.0 + a, energy_j=joules(a), warnings=["no energy reading: MIG"]), point
                )

        *_, standings = tune_problems(request("-m", "kernel=k", "params.a=range(4)"), [H100], run, 60, objective)
        return standings.placings[0][1]["final_ms"], standings.placings[0][1]["final_j"]

    assert (winner("time_ms"), winner("energy_j")) == ((1, None), (3, 1))
    with pytest.raises(runner.ConfigError, match="objective=energy_j: no energy reading: MIG"):
        winner("energy_j", lambda a: None)
    with pytest.raises(runner.ConfigError, match="did you mean 'energy_j'"):
        runner.tune(kernel="k", objective="enrgy_j")


def test_only_a_point_that_is_always_ok_wins():
    def ms(a, b, visit):
        return ["unverified", "wrong", 0.5 if visit < 3 else "wrong", 2.0][a]

    assert Landscape(ms).tuned(["-m", "kernel=k", "params.a=range(4)"], budget=100)[1] == [(3, 0)]
    assert Landscape(ms).tuned(["-m", "kernel=k", "params.a=0,1"], budget=100)[1] == []


def test_each_problem_has_its_winner_and_ruled_out_points_never_run():
    landscape = Landscape()
    asked = request("-m", "kernel=k", "params.a=13,19", "params.b=5,19", "size=1K,2K")
    events = list(tune_problems(asked, [H100], landscape.run, 60))
    assert (19, 19) not in landscape.visits
    assert Notice("2 of 8 points are ruled out, and cost no budget") in events
    winners = [event.finalists[0].point for event in events if isinstance(event, Standings)]
    assert [winner.size for winner in winners] == [(1024,), (2048,)]


@pytest.mark.parametrize(
    ("axis", "problems"), [("timing.l2=cold,warm", 2), ("stream=on,off", 2), ("init=null,uniform", 1)]
)
def test_tune_tells_problems_apart_as_tables_do(axis, problems):
    events = tune_problems(request("-m", "kernel=k", "params.a=1,2", axis), [H100], Landscape().run, 60)
    assert sum(isinstance(event, Standings) for event in events) == problems


def test_the_kernels_default_is_tried_first_and_reaches_the_final_however_slow():
    landscape = Landscape()
    *_, standings = tune_problems(
        request("-m", "kernel=k", "params.a=range(15)", "params.b=0,5"), [H100], landscape.run, 60
    )
    assert landscape.batches[0][0] == (0, 0)
    *others, last = standings.finalists
    assert last.default and last.time.median == bowl(0, 0, 1)
    assert others and not any(finalist.default for finalist in others)


@pytest.mark.parametrize("sizes", ["1K", "1K,64x2"])
def test_the_saved_experiment_gives_the_same_points_and_overwrites_nothing(project, sizes):
    words = ("-m", "kernel=k", f"size={sizes}", "block=32x4", "params.a=7", "timing.l2=warm", "stream=on")
    project.write("experiments/best.yml", "about: mine")
    path = save_experiment("best", "found: here", points(*words))
    assert path.name == "best_2.yaml"
    assert [replace(point, experiment=None) for point in points("experiment=best_2")] == points(*words)


@pytest.mark.gpu
def test_tune_on_a_gpu(on_gpu):
    # A of 0 is the quickest, but wrong; the others wait for longer and longer.
    waiting = "for (long long t = clock64(); clock64() - t < 400000 * A * A;) {}"
    on_gpu.kernel(
        f"{SIGNATURE} {{ {INDEX} {waiting} if (i < n && A) y[i] = 2 * x[i]; }}", params={"a": 1}, defines={"A": "a"}
    )
    printed = on_gpu.cli("tune", "kernel=k", "params.a=0,1,2,3", "budget=100", "timing.samples=9")
    assert printed.code == 1 and "winner, default" in printed.out and "experiment=k_tuned" in printed.out
    assert set(runner.load().param_a) == {0, 1, 2, 3}
    assert runner.run(experiment="k_tuned").param_a[0] == 1
    finalists = runner.tune(kernel="k", params={"a": [3, 1]}, timing={"samples": 9}, resume=True)
    assert list(finalists.default) == [True, False]
    assert list(zip(finalists["rank"], finalists.param_a, strict=True)) == [(1, 1), (2, 3)]
    frugal = on_gpu.cli("tune", "kernel=k", "params.a=3,1", "objective=energy_j", "budget=1", "--json")
    [first] = [row for row in map(json.loads, frugal.out.splitlines()) if row["rank"] == 1]
    assert first["param_a"] == 1 and first["final_j"] > 0 and " mJ " in frugal.err
