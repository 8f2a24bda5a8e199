"""Chooses which points to try next, with Optuna."""

import random
from collections.abc import Sequence
from typing import Any

import optuna

from runner.spec.settings import Settings

_STARTUP_TRIALS = 8


class Search:
    """Each point is handed out once. Optuna picks a value for each key, and the nearest untried point stands in."""

    def __init__(self, points: Sequence[Settings], seed: int) -> None:
        keys = {point: point.to_keys() | _numeric_blocks(point) | _overrides(point) for point in points}
        names = dict.fromkeys(name for given in keys.values() for name in given)
        values = {name: list(dict.fromkeys(given.get(name) for given in keys.values())) for name in names}
        axes = {name: _ordered(found) for name, found in values.items() if len(found) > 1}
        self._space = {name: _distribution(found) for name, found in axes.items()}
        places = {name: {value: place for place, value in enumerate(found)} for name, found in axes.items()}
        shuffled = random.Random(seed).sample(points, len(points))
        self._untried = {point: {name: places[name][keys[point].get(name)] for name in axes} for point in shuffled}
        self._places = dict(self._untried)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=_STARTUP_TRIALS)
        self._study = optuna.create_study(sampler=sampler)

    @property
    def untried_count(self) -> int:
        return len(self._untried)

    def take(self, points: Sequence[Settings]) -> list[Settings]:
        for point in points:
            del self._untried[point]
        return list(points)

    def take_any(self, count: int) -> list[Settings]:
        return self.take([point for point, _ in zip(self._untried, range(count), strict=False)])

    def take_promising(self, count: int) -> list[Settings]:
        points = []
        for _ in range(min(count, len(self._untried))):
            trial = self._study.ask(self._space)
            # It may name a point that is tried, ruled out or not in the sweep; `tell` records the one that ran.
            self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
            wanted = trial.params
            points.append(min(self._untried, key=lambda point: self._distance(self._untried[point], wanted)))
            del self._untried[points[-1]]
        return points

    def _distance(self, place: dict[str, int], wanted: dict[str, int]) -> float:
        return sum(
            abs(place[name] - wanted[name]) / axis.high
            if isinstance(axis, optuna.distributions.IntDistribution)
            else place[name] != wanted[name]
            for name, axis in self._space.items()
        )

    def tell(self, point: Settings, score: float | None) -> None:
        """None for a point that failed, which counts as worse than any score."""
        value = float("inf") if score is None else score
        self._study.add_trial(
            optuna.trial.create_trial(params=self._places[point], distributions=self._space, value=value)
        )


def _numeric_blocks(point: Settings) -> dict[str, Any]:
    """As tuples, which sort; as text, 32x16 would be only a name."""
    return {"block": point.block, "grid": point.grid}


def _overrides(point: Settings) -> dict[str, str]:
    return {key: value for key, _, value in (word.partition("=") for word in point.overrides)}


def _has_order(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values) or all(isinstance(value, tuple) for value in values)


def _ordered(values: list[Any]) -> list[Any]:
    return sorted(values) if _has_order(values) else values


def _distribution(values: Sequence[Any]) -> optuna.distributions.BaseDistribution:
    """Over places in the list, so that 32, 64 ... 1024 are evenly spaced."""
    if _has_order(values):
        return optuna.distributions.IntDistribution(0, len(values) - 1)
    return optuna.distributions.CategoricalDistribution(list(range(len(values))))
