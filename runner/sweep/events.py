"""What a sweep tells whoever runs it."""

from dataclasses import dataclass

from runner.results.row import Row
from runner.spec.errors import Finding
from runner.spec.settings import Settings


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Started:
    """With a budget, only as many of the points run as fit in that many seconds."""

    place: str
    point_count: int
    budget: float | None = None


@dataclass(frozen=True)
class Evaluated:
    """The point has its row, which is not stored unless it is `resumed` from an earlier run."""

    row: Row
    point: Settings
    resumed: bool = False
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Stored:
    """The row is on disk. `resumed`: an earlier run put it there. `point` is None for a row from another process."""

    row: Row
    point: Settings | None = None
    resumed: bool = False


@dataclass(frozen=True)
class Lost:
    """Points that were handed to a cluster and left no row."""

    reason: str


Event = Notice | Started | Stored | Lost
