"""The seconds that a study may take."""

from runner.spec.errors import ConfigError, abbreviated
from runner.spec.language.values import parse_seconds


def parse_budget(value: object) -> float:
    try:
        return parse_seconds(value)
    except ValueError as error:
        raise ConfigError(f"budget={abbreviated(value)}: {error}") from None
