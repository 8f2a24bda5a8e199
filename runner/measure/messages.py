"""What passes between the sweep and its worker."""

from dataclasses import dataclass, field
from pathlib import Path

from runner.backends.protocol import Conditions, Errors, Resources
from runner.spec.errors import PointFailure, Status
from runner.spec.plan import Plan
from runner.toolchain.binary import Binary


@dataclass(frozen=True)
class Job:
    plan: Plan
    binary: Binary
    keep_in: Path | None = None
    # One pass, unchecked and with no guard bands, for a tool that watches the worker.
    rehearsal: bool = False


@dataclass(frozen=True)
class Deadline:
    """The worker is to be stopped unless it sends something else within `seconds`. None lifts it."""

    seconds: float | None


@dataclass(frozen=True)
class Timing:
    samples_ms: list[float]
    # One for each of the plan's steps; None for one that is not timed.
    steps_ms: list[float | None]
    method: str
    sm_clock_mhz: float | None
    conditions: Conditions
    h2d_ms: float
    d2h_ms: float
    end_to_end_ms: float
    setup_ms: float | None


@dataclass(frozen=True)
class Outcome:
    status: Status
    message: str | None = None
    errors: Errors | None = None
    timing: Timing | None = None
    cpu_ms: float | None = None
    resources: list[Resources | None] = field(default_factory=list)
    # By column, from the profiler.
    counters: dict[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, failure: PointFailure) -> "Outcome":
        return cls(failure.status, str(failure))
