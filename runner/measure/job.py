"""What a point is measured from, and what comes of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from runner.backends.protocol import Conditions, Deviation, Launched, Resources
from runner.measure.output import Transcript
from runner.results.lines import Access
from runner.results.row import Row
from runner.results.warnings import RowWarning
from runner.spec.errors import Finding, PointFailure, Status
from runner.spec.hardware.device import Device
from runner.spec.plan import InputShapes, Plan
from runner.toolchain.binary import Binary
from runner.usercode.autotuning import Tuning

if TYPE_CHECKING:
    from runner.measure.cases import Cases
    from runner.measure.verify.verifier import Outputs, Verifier


class Mode(Enum):
    MEASURE = auto()
    # Verifies, and takes no time.
    VERIFY = auto()
    # One pass, unchecked and with no guard bands, for a sanitizer or a profiler, or for the emulator to count.
    UNDER_TOOL = auto()
    # On the emulator, for a point that a GPU verifies: looks only for races and stray accesses.
    WATCH = auto()


class Excuses(Protocol):
    """Whoever makes a point up decides what may not be held against the kernel there. It runs in the worker."""

    def check_cases(self, cases: "Cases") -> None:
        """Raises Skipped if they have no right answer."""

    def for_mismatch(self, verifier: "Verifier", outputs: "Outputs") -> Finding | None:
        """Why any kernel could miss the tolerance as these outputs do, or None."""


@dataclass(frozen=True)
class Job:
    plan: Plan
    binary: Binary
    mode: Mode = Mode.MEASURE
    keep_in: Path | None = None
    transcript: Transcript | None = None
    # The seconds for a pass, in place of the point's timeout.
    pass_limit: float | None = None
    excuses: Excuses | None = None
    # The GPU that the plan is for, if the emulator is to watch it.
    gpu: Device | None = None
    # By kernel, the config that its autotuner is to take.
    configs: Mapping[str, str] = field(default_factory=dict)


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
    h2d_ms: float | None
    d2h_ms: float | None
    end_to_end_ms: float | None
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
    # For each step, the kernels that it launched by itself.
    launches: list[list[Launched]] = field(default_factory=list)
    tuning: Tuning | None = None
    # Of the autotuners' configs that can run.
    config_count: int = 0
    verified_configs: int = 0
    # Whether the checks of sanitize=true saw all of its steps.
    is_sanitized: bool = False
    # Whether the emulator watched its kernels.
    is_watched: bool = False
    # By column, from the profiler.
    counters: Row = field(default_factory=dict)
    # What the emulator counted, under Mode.UNDER_TOOL.
    accesses: list[Access] = field(default_factory=list)
    warnings: tuple[RowWarning, ...] = ()
    # What the user's Python read, with the digests.
    files: dict[Path, str] = field(default_factory=dict)
    # Of python steps: the versions of the libraries, and the seconds until they had compiled.
    libraries: tuple[str, ...] = ()
    warming_s: float = 0.0
    # The next point needs a new worker.
    needs_new_worker: bool = False
    # The answer to a ShapeQuery.
    shapes: InputShapes | None = None

    @classmethod
    def of(cls, failure: PointFailure) -> "Outcome":
        return cls(failure.status, failure.findings)
