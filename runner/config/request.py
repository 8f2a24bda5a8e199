"""Builds a Request: the command line over the experiment's file, over the defaults."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from runner.config import axes, hydra_node, kernel_fields, sweeps
from runner.config.composer import Composer
from runner.config.overrides import Overrides
from runner.config.resolver import Interpolation, Resolver
from runner.config.syntax.interpolation import HydraValues
from runner.spec.errors import ConfigError, suggestion
from runner.spec.kernel import Kernel
from runner.spec.points import Request
from runner.spec.settings import KEYS, Settings, key_named, parse_key


def _parsed(key: str, value: object) -> Any:
    if kernel_fields.is_field(key):
        return value if isinstance(value, tuple) else kernel_fields.edits(key, [value])[0]
    key_named(key)
    return Interpolation(value) if isinstance(value, str) and "${" in value else parse_key(key, value)


def _parsed_axis(axis: sweeps.Axis) -> sweeps.Axis:
    return {key: [_parsed(key, value) for value in values] for key, values in axis.items()}


def build_request(overrides: Overrides) -> Request:
    composer = Composer(overrides.config_dirs)
    words = [word for word in overrides.words if word not in overrides.hydra]
    composer.hydra = HydraValues(partial(composer.loader.compose_hydra, overrides.hydra), words, overrides.is_multirun)
    slurm = hydra_node.slurm_options(composer, overrides.hydra) if overrides.hydra else None
    given = {key: axes.values_of(key, written, composer.folders.names) for key, written in overrides.keys.items()}
    given |= overrides.edits
    experiments = [parse_key("experiment", name) for name in given.pop("experiment", [None])]
    points: dict[Settings, None] = {}
    resolver = Resolver(composer, overrides.inline, given)
    of_tasks: dict[str, Kernel] = {}
    notices: list[str] = []
    for name in experiments:
        asked = list(map(resolver.settings, _points(composer, name, given, axes.MAX_POINTS - len(points))))
        points |= dict.fromkeys(point for point in asked if not point.task)
        if asked := [point for point in asked if point.task]:
            from runner.config.tasks import Tasks

            tasks, is_named = Tasks(given), "kernel" in given or asked[0].kernel != KEYS["kernel"].default
            points |= dict.fromkeys(tasks.points(asked, is_named))
            of_tasks |= tasks.kernels
            notices += tasks.notices
    if len({point.output for point in points}) > 1:
        raise ConfigError("output cannot be swept: one command writes to one folder (tag tells rows apart)")
    own = {point.variant: resolver.kernel_of(point.kernel, point.overrides) for point in points if not point.task}
    kernels = own | of_tasks
    _check_params({name for point in points for name, _ in point.params}, kernels)
    return Request(
        points=tuple(points),
        kernels=kernels,
        given=frozenset(given),
        notices=(*notices, *(() if composer.hydra.was_asked else hydra_node.notices(overrides.hydra))),
        slurm=slurm,
        rerun_arguments=tuple(f"--config-dir={folder}" for folder in overrides.config_dirs),
    )


def _points(composer: Composer, experiment: str | None, given: sweeps.Axis, room: int) -> Iterator[dict[str, Any]]:
    composed = composer.experiment(experiment)
    file = composer.folders.locate(f"experiment/{experiment}")[1] if experiment else None
    if composed.is_empty and "kernel" not in given:
        raise ConfigError(f"{file} sets nothing: give it a line such as 'kernel: NAME'")
    with _blamed_on(file):
        blocks = sweeps.blocks_of(composed.sweep, composer.folders.names)
    if (count := sum(sweeps.point_count(sweeps.overridden(block, given)) for block in blocks)) > room:
        raise axes.too_many_points(count + axes.MAX_POINTS - room)
    with _blamed_on(file):
        base = {key: _parsed(key, value) for key, value in composed.keys.items()}
        blocks = [list(map(_parsed_axis, block)) for block in blocks]
    given = _parsed_axis(given)
    for block in blocks:
        yield from (base | point for point in sweeps.points_of(sweeps.overridden(block, given)))


@contextmanager
def _blamed_on(file: Path | None) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{file}: {error}" if file else str(error)) from None


def _check_params(given: set[str], kernels: Mapping[str, Kernel]) -> None:
    declared = {name for kernel in kernels.values() for name in kernel.spec.params}
    for name in sorted(given - declared):
        first, *others = {kernel.name for kernel in kernels.values()}
        owner = "no kernel of this run declares it" if others else f"{first} does not declare it"
        raise ConfigError(f"params.{name}: {owner}; {suggestion(name, declared)}")
