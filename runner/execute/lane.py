"""Feeds one worker with points, on a thread of its own."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from runner.execute.client import Worker
from runner.execute.events import Notice
from runner.execute.messages import Job, Outcome
from runner.execute.preparation import Preparation, Prepared
from runner.execute.rows import RowMaker
from runner.execute.sanitizer import sanitize
from runner.results.row import Row
from runner.spec.errors import Invalid, PointFailure
from runner.spec.layout import with_relative_paths
from runner.toolchain.binary import Binary

KEEP_FOLDER = "_keep"


def run_lane(worker: Worker, preparation: Preparation, rows: RowMaker) -> Iterator[Row | Notice]:
    device = worker.device
    while prepared := preparation.take():
        binary = None
        try:
            if prepared.binary is None:
                assert prepared.refusal
                raise prepared.refusal
            binary = prepared.binary.result()
            yield from (Notice(with_relative_paths(module.warnings)) for module in binary.modules if module.warnings)
            outcome = _run(worker, prepared, binary)
        except PointFailure as failure:
            # Many points may share one failure, and each would lengthen its traceback.
            outcome = Outcome.of(failure.with_traceback(None))
        yield rows.row(prepared, device, binary, outcome)


def _run(worker: Worker, prepared: Prepared, binary: Binary) -> Outcome:
    assert prepared.plan
    job = Job(prepared.plan, binary, _keep(prepared, binary) if prepared.settings.keep else None)
    if prepared.settings.sanitize and worker.device.is_gpu and (finding := sanitize(job, worker.index)):
        return finding
    return worker.run(job)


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
