"""Has the emulator watch a GPU's points for races and stray accesses, on the CPU, while the GPU works.

It runs the point's own launches on the point's own inputs, so what it finds is a fault of that point. Of a large launch
it runs only some blocks: runtime/core/coverage.cpp says why that blames no kernel falsely.
"""

import json
import threading
from concurrent.futures import Future
from dataclasses import astuple, dataclass, replace
from enum import Enum, auto
from itertools import starmap
from pathlib import Path

from runner.backends.selection import compile_for_watch, emulator_fingerprint, prepare_emulator
from runner.measure.job import Job, Mode, Outcome
from runner.results.warnings import RowWarning
from runner.spec.errors import FAILED, PASSED, ConfigError, PointFailure, Reported, Status
from runner.spec.hardware.device import Device
from runner.spec.plan import Function, Plan
from runner.toolchain.cache import cached
from runner.toolchain.pool import CompilePool
from runner.usercode.autotuning import Tuning
from runner.worker.handle import BESIDE_THE_GPUS, WorkerHandle

_PASS_LIMIT_S = 10
# The watch has the buffers, the inputs and one pass's outputs, beside all that the GPU's worker has.
_COPIES, _SHARE_OF_MEMORY = 3, 0.25
_RESULT = "watch.json"
# The other ways to crash, such as an assertion or a signal in host code, may be the emulator's own doing.
_STRAY = ("illegal memory access", "misaligned address")
_UNWRITTEN = "which nothing has written"


class Which(Enum):
    """Of the points that are evaluated."""

    NONE = auto()
    # And the kernel's other points too, if that one has a finding.
    FIRST_OF_EACH_KERNEL = auto()
    ALL = auto()


@dataclass(frozen=True)
class Watched:
    """Without `is_covered`, the emulator could not run the point."""

    is_covered: bool = False
    findings: tuple[Reported, ...] = ()
    warnings: tuple[RowWarning, ...] = ()

    def added_to(self, outcome: Outcome) -> Outcome:
        """The GPU's."""
        if outcome.status in PASSED and self.findings:
            return replace(outcome, status=Status.WRONG, findings=self.findings, timing=None, is_watched=True)
        if outcome.status in PASSED:
            return replace(outcome, is_watched=self.is_covered, warnings=(*outcome.warnings, *self.warnings))
        if outcome.status in FAILED and outcome.status is not Status.ERROR:
            return replace(outcome, findings=(*self.findings, *outcome.findings), is_watched=self.is_covered)
        return outcome


class _Refused(Exception):
    """For a reason that another point, or another day, may not have."""


class Watches:
    """They run one after another, in the order in which they were begun. The worker starts when one is not cached."""

    def __init__(self, keeps_worker: bool) -> None:
        self._keeps_worker, self._thread, self._builder = keeps_worker, CompilePool(1), CompilePool(1)
        self._worker: WorkerHandle | None = None
        self._lock, self._is_prepared, self._is_closed = threading.Lock(), False, False
        # By kernel: whether any point has had a finding.
        self._has_findings: dict[str, bool] = {}

    def prepare(self) -> None:
        """Compiles the emulator's runtime, if need be, while nvcc compiles the kernels."""
        if not self._is_prepared:
            self._is_prepared = True
            self._builder.submit(prepare_emulator)

    def close(self) -> None:
        self._thread.close()
        self._builder.close()
        with self._lock:
            self._is_closed = True
        if self._worker:
            self._worker.close()

    def begin(self, job: Job, gpu: Device, which: Which, tuning: Tuning | None = None) -> Future[Watched] | None:
        """`tuning` is what its python steps did on the GPU."""
        plan, kernels = (
            job.plan,
            [*(str(module.path) for module in job.binary.modules), *(tuning.kernels if tuning else ())],
        )
        job = replace(job, configs=tuning.taken) if tuning else job
        nbytes = sum(buffer.nbytes for buffer in plan.buffers.values())
        fits = _COPIES * nbytes <= _SHARE_OF_MEMORY * gpu.host_free_bytes
        can_be = gpu.is_gpu and plan.settings.verify and kernels and fits
        return (
            self._thread.submit(self._watch, job, gpu, which, kernels) if can_be and self._is_due(job, which) else None
        )

    def _is_due(self, job: Job, which: Which) -> bool:
        if which is Which.FIRST_OF_EACH_KERNEL:
            return job.plan.settings.sanitize or self._has_findings.get(job.plan.settings.variant, True)
        return which is Which.ALL

    def _watch(self, job: Job, gpu: Device, which: Which, kernels: list[str]) -> Watched:
        if not self._is_due(job, which):
            return Watched()
        try:
            # A check makes up hundreds of points, which would only fill the cache.
            watched = self._run(job, gpu)[0] if job.excuses else self._cached(job, gpu, which, kernels)
        except (_Refused, PointFailure, ConfigError):
            return Watched()
        kernel = job.plan.settings.variant
        self._has_findings[kernel] = self._has_findings.get(kernel, False) or bool(watched.findings)
        return watched

    def _cached(self, job: Job, gpu: Device, which: Which, kernels: list[str]) -> Watched:
        """One seed's watch stands for the others', as a sweep's first point does, unless it has a finding."""
        seed, recipe = job.plan.settings.seed, [*_recipe(job, gpu), *sorted(kernels)]

        def run_into(folder: Path) -> list[Path]:
            watched, files = self._run(job, gpu)
            (folder / _RESULT).write_text(json.dumps([seed, astuple(watched)]))
            return files

        its_seed, watched = _read(cached(recipe, run_into)[0])
        if its_seed != seed and (watched.findings or which is Which.ALL or job.plan.settings.sanitize):
            return _read(cached([*recipe, str(seed)], run_into)[0])[1]
        return watched

    def _run(self, job: Job, gpu: Device) -> tuple[Watched, list[Path]]:
        """With the files that its inputs were made from."""
        with self._lock:
            if self._is_closed:
                raise _Refused
            self._worker = self._worker or WorkerHandle("emulator", BESIDE_THE_GPUS, is_kept=self._keeps_worker)
        settings = replace(job.plan.settings, sanitize=False, keep=False, energy=False)
        plan = replace(job.plan, settings=settings, reference=None, finish=None, check=None, cpu=None)
        binary = compile_for_watch(gpu, plan.build)
        outcome = self._worker.run(
            Job(plan, binary, Mode.WATCH, pass_limit=_PASS_LIMIT_S, gpu=gpu, configs=job.configs)
        )
        if self._is_closed:
            raise _Refused
        files = [*outcome.files, *(buffer.init for buffer in plan.initialised if isinstance(buffer.init, Path))]
        return _watched(outcome, job.plan), files


def _read(folder: Path) -> tuple[int, Watched]:
    seed, (is_covered, findings, warnings) = json.loads((folder / _RESULT).read_text())
    return seed, Watched(is_covered, tuple(starmap(Reported, findings)), tuple(starmap(RowWarning, warnings)))


def _recipe(job: Job, gpu: Device) -> list[str]:
    """All that decides a watch, but for its kernels, its seed and the files that it reads."""
    plan, settings = job.plan, job.plan.settings
    call = plan.inputs_call and replace(plan.inputs_call, seed=0, names=dict(sorted(plan.inputs_call.names.items())))
    work = plan.buffers, plan.setup, plan.steps, plan.teardown, sorted(plan.names.items()), call
    rules = plan.tolerance, plan.allows_races, bool(plan.finish or plan.check)
    makers = [
        *(buffer.init for buffer in plan.initialised),
        plan.inputs_call and plan.inputs_call.function,
        *plan.python_functions,
    ]
    pickles = [maker.pickled for maker in makers if isinstance(maker, Function)]
    point = repr((work, pickles, rules, job.configs, settings.stream, gpu.sm_count))
    return [emulator_fingerprint(), point]


def _watched(outcome: Outcome, plan: Plan) -> Watched:
    if outcome.status in PASSED:
        return Watched(outcome.is_watched, warnings=outcome.warnings)
    reports = [found for found in outcome.findings if isinstance(found, Reported) and _is_certain(found, outcome)]
    if reports:
        # Garbage may go to a part of an output that the kernel's own finish or check leaves out.
        may_be_padding = (plan.finish or plan.check) and all(_UNWRITTEN in report.text for report in reports)
        return Watched(True, () if may_be_padding else tuple(reports))
    is_lacking = outcome.status is Status.SKIPPED and "the emulator lacks" in str(outcome.findings[0])
    # Python may need what only a GPU has, or stumble over the values of blocks that were left out.
    if is_lacking or plan.python_functions or outcome.status in (Status.TIMEOUT, Status.WRONG):
        return Watched()
    raise _Refused


def _is_certain(report: Reported, outcome: Outcome) -> bool:
    """A kernel's faults name their thread."""
    is_stray = report.text.startswith(_STRAY) and "(block " in report.text
    return is_stray or (outcome.status is Status.WRONG and isinstance(outcome.findings[0], Reported))
