"""Bounds what ${...} may cost, and answers ${hydra:...} without Hydra's global state.

OmegaConf has no hook for either, so its evaluator is replaced by one that differs only within `resolving`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

import omegaconf.base
from omegaconf import DictConfig, OmegaConf, flag_override
from omegaconf.grammar_visitor import GrammarVisitor

from runner.spec.errors import ConfigError

MOST_INTERPOLATIONS = 2_000
# A long value counts as several.
_CHARACTERS_IN_ONE = 100

HydraValue = Callable[[str], Any]


@dataclass
class _Resolution:
    hydra: HydraValue
    spent: int = 0


class _TooMany(BaseException):
    """OmegaConf would catch an Exception, and with a default at hand go on."""


_current: ContextVar[_Resolution | None] = ContextVar("resolution", default=None)


class _Evaluator(GrammarVisitor):
    def __init__(self, resolver_interpolation_callback: Callable[..., Any], **others: Any) -> None:
        def resolve(name: str, args: tuple[Any, ...], args_str: tuple[str, ...]) -> Any:
            if name == "hydra" and len(args) == 1 and (resolution := _current.get()):
                return resolution.hydra(str(args[0]))
            return resolver_interpolation_callback(name=name, args=args, args_str=args_str)

        super().__init__(resolver_interpolation_callback=resolve, **others)

    def visitInterpolation(self, ctx: Any) -> Any:
        if not (resolution := _current.get()):
            return super().visitInterpolation(ctx)
        resolution.spent += 1
        if resolution.spent > MOST_INTERPOLATIONS:
            raise _TooMany
        value = super().visitInterpolation(ctx)
        resolution.spent += len(str(value)) // _CHARACTERS_IN_ONE
        return value


vars(omegaconf.base)["GrammarVisitor"] = _Evaluator


@contextmanager
def resolving(culprit: object, hydra: HydraValue) -> Iterator[None]:
    token = _current.set(_Resolution(hydra))
    try:
        yield
    except _TooMany:
        limit = f"over the limit of {MOST_INTERPOLATIONS:,} ${{...}}"
        raise ConfigError(f"{culprit}: {limit}, counting each use of one in another") from None
    finally:
        _current.reset(token)


_ABSENT = object()


class HydraValues:
    """`compose` is slow, and is called only if a value is asked for. `words` are the command's overrides."""

    def __init__(self, compose: Callable[[], DictConfig], words: Sequence[str], is_multirun: bool) -> None:
        self._compose, self._words, self._is_multirun = compose, list(words), is_multirun
        self._of_the_point: Mapping[str, Any] = {}
        self.was_asked = False

    def begin_point(self, number: int, kernel: object, experiment: object, swept: Sequence[str]) -> None:
        self._of_the_point = {
            "job.num": number,
            "job.id": str(number),
            "job.override_dirname": ",".join(sorted(swept)),
            "runtime.choices.kernel": kernel,
            "runtime.choices.experiment": experiment,
        }

    @cached_property
    def _config(self) -> DictConfig:
        config = self._compose()
        # One command writes to one folder, so a sweep's jobs have none of their own.
        folder = "${hydra.sweep.dir}" if self._is_multirun else "${hydra.run.dir}"
        mode = "MULTIRUN" if self._is_multirun else "RUN"
        _set(config, {"mode": mode, "runtime.output_dir": folder, "overrides.task": _literal(self._words)})
        return config

    def value(self, key: str) -> Any:
        self.was_asked = True
        _set(self._config, {name: _literal(value) for name, value in self._of_the_point.items()})
        if (value := OmegaConf.select(self._config, f"hydra.{key}", default=_ABSENT)) is _ABSENT:
            raise ConfigError(f"Hydra has no value for '{key}'; --cfg hydra shows those that it has")
        if key == "runtime.output_dir":
            return str(Path(value).absolute())
        return value.name if isinstance(value, Enum) else value


def _literal(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_literal, value))
    return value.replace("${", "\\${") if isinstance(value, str) else value


def _set(config: DictConfig, values: Mapping[str, Any]) -> None:
    with flag_override(config.hydra, ["readonly", "struct"], False):
        for key, value in values.items():
            OmegaConf.update(config, f"hydra.{key}", value)
