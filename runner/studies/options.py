"""The keys of `tune` and `check` that a run lacks: the budget, and the column that `tune` makes least."""

from runner.spec.errors import ConfigError, abbreviated, suggestion
from runner.spec.language.values import parse_seconds

TIME, ENERGY = "time_ms", "energy_j"


def parse_objective(value: object) -> str:
    word = str(value).strip().lower()
    if found := next((column for column in (TIME, ENERGY) if word in (column, column.partition("_")[0])), None):
        return found
    raise ConfigError(f"objective={abbreviated(value)}: {suggestion(word, [TIME, ENERGY])}")


def parse_budget(value: object) -> float:
    try:
        return parse_seconds(value)
    except ValueError as error:
        raise ConfigError(f"budget={abbreviated(value)}: {error}") from None
