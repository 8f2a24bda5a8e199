"""Takes one prepared point through one worker, and through any tool that is to watch it, to its row."""

import shutil
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from runner.files.paths import with_relative_paths
from runner.measure.messages import Job, Outcome, Survey, Trial
from runner.results.cautions import Caution, Concern
from runner.spec.errors import PASSED, Invalid, PointFailure, Status
from runner.spec.plan import Supplier
from runner.sweep.events import Evaluated, Notice
from runner.sweep.preparation import Prepared
from runner.sweep.rows import RowMaker
from runner.toolchain.binary import Binary
from runner.worker.handle import Meanwhile, WorkerHandle
from runner.worker.profiler import METRICS, NoCounters, profile
from runner.worker.sanitizer import sanitize
from runner.worker.turns import turn

KEEP_FOLDER = "_keep"
_CACHE_LOOKUP_S = 0.03


@dataclass(frozen=True)
class Ran:
    prepared: Prepared
    outcome: Outcome
    binary: Binary | None = None


class Evaluator:
    """`meanwhile` is called, once or more, where there is something to wait for."""

    def __init__(self, worker: WorkerHandle, rows: RowMaker) -> None:
        self._worker, self._rows = worker, rows
        self.device = worker.device

    def survey(self, supplier: Supplier, timeout: float, meanwhile: Meanwhile) -> Outcome:
        return self._worker.run(Survey(supplier, timeout), meanwhile)

    def run(self, prepared: Prepared, trial: Trial | None, send: Callable[[Notice], None], meanwhile: Meanwhile) -> Ran:
        if not prepared.binary:
            return Ran(prepared, prepared.refusal or Outcome(Status.OK))

        def on_long_wait() -> None:
            meanwhile()
            send(Notice(f"waiting for another run to finish a point on GPU {self._worker.index}"))

        if prepared.plan and (init := prepared.settings.init) and not prepared.plan.settings.init:
            reason = "no input's type, range and generator allow such values, so each keeps its own"
            send(Notice(f"init={init} has no effect on {prepared.settings.kernel}: {reason}"))
        binary = None
        try:
            if wait([prepared.binary], _CACHE_LOOKUP_S).not_done:
                meanwhile()
            binary = prepared.binary.result()
            for module in binary.modules:
                if module.warnings:
                    send(Notice(with_relative_paths(module.warnings)))
            with turn(self.device.uuid, on_long_wait) if self.device.uuid else nullcontext():
                return Ran(prepared, self._outcome(prepared, binary, trial, meanwhile), binary)
        except PointFailure as failure:
            # Many points may share one failure, and each would lengthen its traceback.
            return Ran(prepared, Outcome.of(failure.with_traceback(None)), binary)

    def evaluated(self, ran: Ran) -> Evaluated:
        prepared = ran.prepared
        if prepared.earlier:
            return Evaluated(prepared.earlier, prepared.settings, resumed=True)
        device = self.device.standing_for(prepared.settings.arch)
        row = self._rows.row(prepared, device, self._worker.index, ran.binary, ran.outcome)
        return Evaluated(row, prepared.settings, findings=ran.outcome.findings)

    def _outcome(self, prepared: Prepared, binary: Binary, trial: Trial | None, meanwhile: Meanwhile) -> Outcome:
        assert prepared.plan
        settings, index = prepared.settings, self._worker.index
        job = Job(prepared.plan, binary, _keep(prepared, binary) if settings.keep else None, trial=trial)
        if settings.sanitize and self.device.is_gpu:
            meanwhile()
            self._worker.make_way()
            if finding := sanitize(replace(job, trial=None), index, self.device.is_exclusive):
                return replace(finding, is_sanitized=finding.status is Status.WRONG)
        outcome = self._worker.run(job, meanwhile)
        # A GPU's tools have passed it by now. The emulator watches as it verifies, and sees only CUDA.
        sees_all = settings.verify and binary.modules and not job.plan.python_functions
        if settings.sanitize and (self.device.is_gpu or (sees_all and outcome.status in (*PASSED, Status.WRONG))):
            outcome = replace(outcome, is_sanitized=True)
        if not (settings.profile and outcome.status in PASSED):
            return outcome
        self._worker.make_way()
        try:
            counters = profile(job, index)
            lacking = ", ".join(column for column in METRICS if column not in counters)
            reason = lacking and f"this GPU has none for {lacking}"
        except NoCounters as error:
            counters, reason = {}, str(error)
        cautions = [Caution(Concern.NO_COUNTERS, reason)] if reason else []
        return replace(outcome, counters=counters, cautions=(*outcome.cautions, *cautions))


def _keep(prepared: Prepared, binary: Binary) -> Path:
    folder = Path(prepared.settings.output, KEEP_FOLDER, prepared.run_id).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for suffix in (".cubin", ".ptx") if binary.cubin else ():
            assert binary.cubin
            shutil.copyfile(binary.cubin.path.with_suffix(suffix), folder / f"kernel{suffix}")
        if binary.library:
            shutil.copyfile(binary.library.path, folder / "kernel.so")
    except OSError as error:
        raise Invalid(f"keep=true: cannot write to {folder}: {error}") from None
    return folder
