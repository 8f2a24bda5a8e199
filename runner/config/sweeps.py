"""An experiment's `sweep`: a union of blocks, each the product of its axes."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

from runner.config import kernel_fields
from runner.config.axes import Options, values_of
from runner.config.composer import flattened
from runner.spec.errors import ConfigError
from runner.spec.settings import key_named

# Keys that advance together, each with its values. Only `zip` makes one of several keys.
Axis = dict[str, list[Any]]
Block = list[Axis]


def blocks_of(sweep: object, options: Options) -> list[Block]:
    written: list[Any] = sweep if isinstance(sweep, list) else [sweep or {}]
    if not all(isinstance(block, Mapping) for block in written):
        raise ConfigError("sweep must map keys to their values, or be a list of such blocks")
    return [_block(block, options) for block in written or [{}]]


def _block(written: Mapping[str, Any], options: Options) -> Block:
    block = []
    for key, values in flattened(written).items():
        if key != "zip":
            block.append(_axis({key: values}, options))
            continue
        for zipped in values if isinstance(values, list) else [values]:
            if not (isinstance(zipped, Mapping) and zipped):
                raise ConfigError("zip must map keys to lists of one length")
            block.append(_axis(flattened(zipped), options))
    keys = [key for axis in block for key in axis]
    if repeated := next((key for key in keys if keys.count(key) > 1), None):
        raise ConfigError(f"{repeated} stands on two axes of one sweep")
    return block


def _values(key: str, written: Any, options: Options) -> list[Any]:
    if kernel_fields.is_field(key):
        return kernel_fields.axis(key, written)
    key_named(key)
    if key == "experiment":
        raise ConfigError("an experiment cannot sweep over experiments")
    return values_of(key, written, options)


def _axis(written: Mapping[str, Any], options: Options) -> Axis:
    axis = {key: _values(key, values, options) for key, values in written.items()}
    if len({len(values) for values in axis.values()}) > 1:
        lengths = ", ".join(f"{key} has {len(values)}" for key, values in axis.items())
        raise ConfigError(f"zip needs lists of one length, but {lengths}")
    return axis


def overridden(block: Block, given: Axis) -> Block:
    """A key that is given replaces its axis; the keys zipped with it stay."""
    kept = ({key: values for key, values in axis.items() if key not in given} for axis in block)
    return [*filter(None, kept), *({key: values} for key, values in given.items())]


def point_count(block: Block) -> int:
    return math.prod(len(next(iter(axis.values()))) for axis in block)


def points_of(block: Block) -> Iterator[dict[str, Any]]:
    steps = [[dict(zip(axis, values, strict=True)) for values in zip(*axis.values(), strict=True)] for axis in block]
    for combination in itertools.product(*steps):
        yield {key: value for step in combination for key, value in step.items()}
