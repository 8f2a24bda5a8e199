"""A row's warnings: reasons to doubt a time, or to expect a better one."""

from dataclasses import dataclass
from enum import StrEnum

from runner.results.row import Row


class WarningKind(StrEnum):
    NOISY = "noisy samples"
    THROTTLED = "throttled clock"
    SPILLS = "spills"
    SHARED_GPU = "shared GPU"
    TOO_SHORT = "too short to time well"
    LAUNCH_COST = "launch cost included"
    PLACEMENT = "depends on placement"
    SETUP_WORKS = "setup reads the inputs"
    RETURNS_A_VIEW = "returns a view"
    PYTHON_UNWATCHED = "python steps are not watched"
    PARTLY_WATCHED = "watched in part"
    RACE = "race"
    BROKEN_RULE = "undefined behaviour"
    SHRUNK = "shrunk"
    ONLY_PYTORCH = "no kernel of its own"
    COARSE_TIMER = "coarse timer"
    NO_ENERGY = "no energy reading"
    ENERGY_OF_WAITING = "energy includes waiting"
    NO_COUNTERS = "no hardware counters"
    NOT_COUNTED = "lines not counted"


@dataclass(frozen=True)
class RowWarning:
    """`kind` is a WarningKind, unless a later release stored it. `detail` ends with the remedy."""

    kind: str
    detail: str

    def __str__(self) -> str:
        """As the column `warnings` holds it."""
        return f"{self.kind}: {self.detail}"

    @classmethod
    def from_stored(cls, text: str) -> "RowWarning":
        kind, _, detail = text.partition(": ")
        return cls(kind, detail)


def warning_about(kind: WarningKind, row: Row) -> str | None:
    return next((warning for warning in row["warnings"] or () if warning.startswith(kind)), None)
