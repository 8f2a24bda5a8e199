"""What a point is measured from, and what comes of it."""

from dataclasses import dataclass, field
from pathlib import Path

from runner.backends.protocol import Conditions, Deviation, Resources
from runner.measure.printing import Transcript
from runner.results.cautions import Caution
from runner.spec.errors import Finding, PointFailure, Status
from runner.spec.plan import Plan, Supplier, Supply
from runner.toolchain.binary import Binary


@dataclass(frozen=True)
class Trial:
    """How `check` runs a point. One that it has made up gets no time, and is skipped if it is unfair to the kernel."""

    is_made_up: bool
    # The seconds for a pass, in place of the point's timeout.
    pass_limit: float | None = None


@dataclass(frozen=True)
class Job:
    plan: Plan
    binary: Binary
    keep_in: Path | None = None
    # One pass, unchecked and with no guard bands, for a tool that watches the worker.
    for_a_tool: bool = False
    transcript: Transcript | None = None
    trial: Trial | None = None

    @property
    def is_made_up(self) -> bool:
        return bool(self.trial and self.trial.is_made_up)


@dataclass(frozen=True)
class Survey:
    """Asks what a kernel's `inputs` gives, which its plan depends on."""

    supplier: Supplier
    timeout: float


@dataclass(frozen=True)
class Timing:
    samples_ms: list[float]
    # The median at each place in memory, if there were several.
    placements_ms: list[float] | None
    # One for each of the plan's steps; None for one that is not timed.
    steps_ms: list[float | None]
    # Why the stream was not held, if it was not.
    unheld: str | None
    sm_clock_mhz: float | None
    conditions: Conditions
    h2d_ms: float
    d2h_ms: float
    end_to_end_ms: float
    setup_ms: float | None
    # The step in which the samples come.
    tick_ms: float
    energy_j: float | None


@dataclass(frozen=True)
class Outcome:
    status: Status
    findings: tuple[Finding, ...] = ()
    deviation: Deviation | None = None
    timing: Timing | None = None
    cpu_ms: float | None = None
    resources: list[Resources | None] = field(default_factory=list)
    # Whether the checks of sanitize=true saw all of its steps.
    is_sanitized: bool = False
    # By column, from the profiler.
    counters: dict[str, float] = field(default_factory=dict)
    cautions: tuple[Caution, ...] = ()
    # What the user's Python read, with the digests.
    files: dict[Path, str] = field(default_factory=dict)
    # Of python steps: the versions of the libraries, and the seconds until they had compiled.
    libraries: tuple[str, ...] = ()
    warming_s: float = 0.0
    # The next point needs a new worker.
    spoiled_worker: bool = False
    # The answer to a Survey.
    supply: Supply | None = None

    @classmethod
    def of(cls, failure: PointFailure) -> "Outcome":
        return cls(failure.status, failure.findings)
