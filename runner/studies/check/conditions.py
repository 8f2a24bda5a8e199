"""Finds the `require` that would rule out a fault's failures, and little that passed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from runner.spec.language.expressions import Value, evaluate, names_in
from runner.spec.settings import Settings
from runner.studies.check.sizes import Sizes, divisors
from runner.studies.check.space import Space
from runner.studies.check.trials import Result, Tried

# Of the points that a condition rules out, so many must have failed.
_FAILING_IF_ON_SIZE, _FAILING_IF_ON_BLOCK = 0.9, 0.4
_LEAST_SIZES_LEFT = 2
_LARGEST_TILE = 2**13
# No kernel is meant only for sizes below this: it gets through them by luck.
_LEAST_BOUND = 32


def requirement(failures: Iterable[Settings], tried: Sequence[Tried], space: Space, sizes: Sizes | None) -> list[str]:
    """Empty if there is none. Only points on the kernel's own inputs count, as zeros pass many a wrong kernel."""
    ran = {
        trial.point: trial
        for trial in tried
        if trial.result is not Result.PASSED_OVER and not space.has_other_inputs(trial.point)
    }
    names = {point: space.names(point) for point in ran}
    passed = {point for point, trial in ran.items() if trial.result is Result.PASSED}
    left = all_failures = set(failures) & ran.keys()
    # Below the smallest failure, a kernel may pass anything.
    least_work = min((ran[point].work for point in left), default=0)
    large = {point for point, trial in ran.items() if trial.work >= least_work}
    candidates = dict.fromkeys(_on_block(passed) if "block" in space.free else (), _FAILING_IF_ON_BLOCK)
    candidates |= dict.fromkeys(_on_size(sizes, space.own) if sizes else (), _FAILING_IF_ON_SIZE)
    ruled_out = {}
    for condition, least_failing in candidates.items():
        points = _ruled_out_by(condition, names)
        if points & left and len((points & large) - passed) >= least_failing * len(points & large):
            ruled_out[condition] = points
    chosen: list[str] = []
    while left:
        best = max(
            ruled_out, key=lambda rule: (len(ruled_out[rule] & left), -len(ruled_out[rule] & passed)), default=""
        )
        if not (best and ruled_out[best] & left):
            return []
        chosen.append(best)
        left = left - ruled_out[best]
    for condition in chosen[:]:
        if all_failures <= set().union(*(ruled_out[other] for other in chosen if other != condition)):
            chosen.remove(condition)
    still_passing = passed.difference(*(ruled_out[condition] for condition in chosen))
    enough = len({point.size for point in still_passing}) >= (_LEAST_SIZES_LEFT if sizes else 1)
    return sorted(chosen, key=list(candidates).index) if enough else []


def _ruled_out_by(condition: str, names: Mapping[Settings, Mapping[str, Value]]) -> set[Settings]:
    used = sorted(names_in(condition))
    alike: dict[tuple[Value, ...], list[Settings]] = {}
    for point, values in names.items():
        if all(values.get(name) for name in used):
            alike.setdefault(tuple(values[name] for name in used), []).append(point)
    refused = (values for values in alike if not evaluate(condition, dict(zip(used, values, strict=True)).__getitem__))
    return {point for values in refused for point in alike[values]}


def _on_block(passed: Iterable[Settings]) -> Iterator[str]:
    """Of two that fit as well, the earlier is taken."""
    blocks = sorted({point.block for point in passed if point.block})
    for axis, name in enumerate(["block"] if all(len(block) == 1 for block in blocks) else ["block_x", "block_y"]):
        yield f"{name} == next_pow2({name})"
        for extent in sorted({(*block, 1)[axis] for block in blocks}):
            yield from (f"{name} <= {extent}", f"{name} >= {extent}", f"{name} == {extent}")
    yield "block_x == block_y"


def _on_size(sizes: Sizes, own: Settings) -> Iterator[str]:
    is_flat = len(own.block or ()) <= 1
    named = {name: value for name, value in sizes.constants.items() if not (is_flat and name.startswith("block_"))}
    for name, extent, tile in zip(sizes.names, own.size or (), sizes.tiles, strict=True):
        parts = {key: tile // value for key, value in named.items() if tile % value == 0 and tile > value}
        steps = named | {f"({count} * {key})": tile for key, count in parts.items()}
        steps |= {str(step): step for step in sorted({*sizes.multiples, *divisors(extent)} - {1})}
        yield from (f"{name} % {step} == 0" for step, value in steps.items() if value <= _LARGEST_TILE)
        yield from (f"{name} <= {step}" for step, value in steps.items() if value >= _LEAST_BOUND)
        yield f"{name} == next_pow2({name})"
    yield from (f"{first} == {second}" for first, second in combinations(sizes.names, 2))
