"""Builds a Request: the command line over the experiment's file, over the defaults."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from runner.config import axes, hydra_node, kernel_fields, sweeps
from runner.config.composer import Composer, flattened
from runner.config.overrides import Overrides
from runner.spec.errors import ConfigError, suggestion
from runner.spec.kernel import Kernel
from runner.spec.points import Request
from runner.spec.settings import Settings, key_named, nested, parse_key


@dataclass(frozen=True)
class _Interpolation:
    """A value with ${...} in it, which may differ from point to point."""

    text: str


def _parsed(key: str, value: object) -> Any:
    if kernel_fields.is_field(key):
        return value if isinstance(value, tuple) else kernel_fields.edits(key, [value])[0]
    key_named(key)
    return _Interpolation(value) if isinstance(value, str) and "${" in value else parse_key(key, value)


def _parsed_axis(axis: sweeps.Axis) -> sweeps.Axis:
    return {key: [_parsed(key, value) for value in values] for key, values in axis.items()}


def build_request(overrides: Overrides) -> Request:
    composer = Composer(overrides.config_dirs)
    slurm = hydra_node.slurm_options(composer, overrides.hydra) if overrides.hydra else None
    given = {key: axes.values_of(key, written, composer.folders.names) for key, written in overrides.keys.items()}
    given |= overrides.edits
    experiments = [parse_key("experiment", name) for name in given.pop("experiment", [None])]
    points: dict[Settings, None] = {}
    resolver = _Resolver(composer, overrides.inline)
    for name in experiments:
        points |= dict.fromkeys(map(resolver.settings, _points(composer, name, given, axes.MAX_POINTS - len(points))))
    if len({point.output for point in points}) > 1:
        raise ConfigError("output cannot be swept: one command writes to one folder (tag tells rows apart)")
    variants = {point.variant: point for point in points}
    kernels = {
        variant: overrides.inline.get(point.kernel, partial(composer.kernel, point.kernel))(point.overrides)
        for variant, point in variants.items()
    }
    _check_params({name for point in points for name, _ in point.params}, kernels)
    return Request(
        points=tuple(points),
        kernels=kernels,
        given=frozenset(given),
        notices=tuple(hydra_node.notices(overrides.hydra)),
        slurm=slurm,
        rerun_arguments=tuple(f"--config-dir={folder}" for folder in overrides.config_dirs),
    )


def _points(composer: Composer, experiment: str | None, given: sweeps.Axis, room: int) -> Iterator[dict[str, Any]]:
    composed = composer.experiment(experiment)
    file = composer.folders.locate(f"experiment/{experiment}")[1] if experiment else None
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


class _Resolver:
    def __init__(self, composer: Composer, inline: Collection[str]) -> None:
        self._composer = composer
        # Shared, so that ${now:...} is one moment for the whole sweep.
        self._cache = OmegaConf.create()
        self._kernel_named = cache(lambda name: name if name in inline else composer.folders.kernel_named(name))

    def settings(self, keys: dict[str, Any]) -> Settings:
        settings = self._interpolated(keys)
        return replace(settings, kernel=self._kernel_named(settings.kernel))

    def _interpolated(self, keys: dict[str, Any]) -> Settings:
        pending = {key: value.text for key, value in keys.items() if isinstance(value, _Interpolation)}
        if not pending:
            return Settings.from_keys(keys)
        with self._composer.explained(" ".join(f"{key}={text}" for key, text in pending.items())):
            config = OmegaConf.create(nested(Settings.from_keys(keys).to_keys() | pending))
            OmegaConf.copy_cache(self._cache, config)
            tree: Any = OmegaConf.to_container(config, resolve=True)
        self._cache, resolved = config, flattened(tree)
        return Settings.from_keys(keys | {key: parse_key(key, resolved[key]) for key in pending})


def _check_params(given: set[str], kernels: Mapping[str, Kernel]) -> None:
    declared = {name for kernel in kernels.values() for name in kernel.spec.params}
    for name in sorted(given - declared):
        first, *others = {kernel.name for kernel in kernels.values()}
        owner = "no kernel of this run declares it" if others else f"{first} does not declare it"
        raise ConfigError(f"params.{name}: {owner}; {suggestion(name, declared)}")
