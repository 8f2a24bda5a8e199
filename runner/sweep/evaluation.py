"""Takes one prepared point through one worker, and through any tool that is to watch it, to its row."""

import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from runner.files.paths import with_relative_paths
from runner.measure.messages import Job, Outcome, Survey, Trial
from runner.results.cautions import Caution, Concern
from runner.spec.errors import PASSED, Invalid, PointFailure
from runner.spec.plan import Supplier
from runner.sweep.events import Evaluated, Notice
from runner.sweep.preparation import Prepared
from runner.sweep.rows import RowMaker
from runner.toolchain.binary import Binary
from runner.worker.handle import WorkerHandle
from runner.worker.profiler import NoCounters, profile
from runner.worker.sanitizer import sanitize
from runner.worker.turns import turn

KEEP_FOLDER = "_keep"


class Evaluator:
    def __init__(self, worker: WorkerHandle, rows: RowMaker) -> None:
        self._worker, self._rows = worker, rows
        self.device = worker.device

    def survey(self, supplier: Supplier, timeout: float) -> Outcome:
        return self._worker.run(Survey(supplier, timeout))

    def evaluate(self, prepared: Prepared, send: Callable[[Notice], None], trial: Trial | None) -> Evaluated:
        if prepared.earlier:
            return Evaluated(prepared.earlier, prepared.settings, resumed=True)
        refusal = prepared.refusal
        binary, outcome = (None, refusal) if refusal else self._compiled_and_run(prepared, send, trial)
        device = self.device.standing_for(prepared.settings.arch)
        row = self._rows.row(prepared, device, self._worker.index, binary, outcome)
        return Evaluated(row, prepared.settings, findings=outcome.findings)

    def _compiled_and_run(
        self, prepared: Prepared, send: Callable[[Notice], None], trial: Trial | None
    ) -> tuple[Binary | None, Outcome]:
        assert prepared.binary
        binary = None
        try:
            binary = prepared.binary.result()
            for module in binary.modules:
                if module.warnings:
                    send(Notice(with_relative_paths(module.warnings)))
            waiting = Notice(f"waiting for another run to finish a point on GPU {self._worker.index}")
            with turn(self.device.uuid, lambda: send(waiting)) if self.device.uuid else nullcontext():
                return binary, self._outcome(prepared, binary, trial)
        except PointFailure as failure:
            # Many points may share one failure, and each would lengthen its traceback.
            return binary, Outcome.of(failure.with_traceback(None))

    def _outcome(self, prepared: Prepared, binary: Binary, trial: Trial | None) -> Outcome:
        assert prepared.plan
        settings, index = prepared.settings, self._worker.index
        job = Job(prepared.plan, binary, _keep(prepared, binary) if settings.keep else None, trial=trial)
        if settings.sanitize and self.device.is_gpu and (finding := sanitize(replace(job, trial=None), index)):
            return finding
        outcome = self._worker.run(job)
        if not (settings.profile and outcome.status in PASSED):
            return outcome
        try:
            return replace(outcome, counters=profile(job, index))
        except NoCounters as reason:
            return replace(outcome, cautions=(*outcome.cautions, Caution(Concern.NO_COUNTERS, str(reason))))


def _keep(prepared: Prepared, binary: Binary) -> Path:
    folder = Path(prepared.settings.output, KEEP_FOLDER, prepared.run_id).absolute()
    try:
        folder.mkdir(parents=True)
        for suffix in (".cubin", ".ptx") if binary.cubin else ():
            assert binary.cubin
            shutil.copyfile(binary.cubin.path.with_suffix(suffix), folder / f"kernel{suffix}")
        if binary.library:
            shutil.copyfile(binary.library.path, folder / "kernel.so")
    except OSError as error:
        raise Invalid(f"keep=true: cannot write to {folder}: {error}") from None
    return folder
