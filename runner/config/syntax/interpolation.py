"""Bounds what ${...} may cost, and answers ${hydra:...} without Hydra's global state.

OmegaConf has no hook for either, so its evaluator is replaced by one that differs only within `resolving`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import omegaconf.base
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
