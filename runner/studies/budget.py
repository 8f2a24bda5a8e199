"""The seconds that a study may take."""

from collections.abc import Sequence

from runner.spec.errors import ConfigError, abbreviated
from runner.spec.language.values import parse_seconds


def parse_budget(value: object) -> float:
    try:
        return parse_seconds(value)
    except ValueError as error:
        raise ConfigError(f"budget={abbreviated(value)}: {error}") from None


def split_budget(words: Sequence[str], default: float) -> tuple[float, list[str]]:
    """The budget among a command's words, and the other words."""
    budgets = [word for word in words if word.lstrip("+").startswith("budget=")]
    budget = parse_budget(budgets[-1].partition("=")[2] if budgets else default)
    return budget, [word for word in words if word not in budgets]
