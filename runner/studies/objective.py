"""What `tune` makes least: a column of the rows."""

from runner.spec.errors import ConfigError, abbreviated, suggestion

TIME, ENERGY = "time_ms", "energy_j"


def parse_objective(value: object) -> str:
    word = str(value).strip().lower()
    if found := next((each for each in (TIME, ENERGY) if word in (each, each.partition("_")[0])), None):
        return found
    raise ConfigError(f"objective={abbreviated(value)}: {suggestion(word, [TIME, ENERGY])}")
