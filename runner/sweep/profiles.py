"""profile=true: Nsight Compute counts a point's memory transactions, or else the emulator does."""

from contextlib import suppress
from dataclasses import replace

from runner.backends.selection import compile_for_watch
from runner.measure.job import Job, Mode, Outcome
from runner.results import lines
from runner.results.lines import Access
from runner.results.row import Row
from runner.results.warnings import RowWarning, WarningKind
from runner.spec.errors import PASSED, ConfigError, PointFailure, in_words
from runner.spec.hardware.device import Device
from runner.worker.handle import BESIDE_THE_GPUS, WorkerHandle
from runner.worker.profiler import METRICS, NoCounters, profile


def with_profile(outcome: Outcome, job: Job, worker: WorkerHandle) -> Outcome:
    job = replace(job, mode=Mode.UNDER_TOOL, configs=outcome.tuning.taken if outcome.tuning else {})
    counters: Row = {}
    accesses, stalls, reasons = None, None, []
    if outcome.timing:
        worker.make_way()
        try:
            counters, accesses, stalls = profile(job, worker.index)
            if lacking := ", ".join(column for column in METRICS if column not in counters):
                reasons.append(RowWarning(WarningKind.NO_COUNTERS, f"this GPU has none for {lacking}"))
        except NoCounters as error:
            reasons.append(RowWarning(WarningKind.NO_COUNTERS, str(error)))
    if accesses is None:
        stalls = None
        try:
            accesses = _counted_beside(job, worker.device) if worker.device.is_gpu else _counted(job, worker)
        except NoCounters as error:
            reasons.append(RowWarning(WarningKind.NOT_COUNTED, str(error)))
    elif worker.device.is_gpu and any(access.waste for access in accesses):
        with suppress(NoCounters):
            accesses = _explained(accesses, _counted_beside(job, worker.device))
    counters |= {} if accesses is None else lines.columns(accesses, stalls)
    return replace(outcome, counters=counters, warnings=(*outcome.warnings, *reasons))


def _counted(job: Job, emulator: WorkerHandle) -> list[Access]:
    outcome = emulator.run(job)
    if outcome.status not in PASSED:
        raise NoCounters(in_words(outcome.findings))
    if not outcome.accesses:
        raise NoCounters("the timed steps launch no kernel that the emulator runs")
    return lines.summed(outcome.accesses)


def _counted_beside(job: Job, gpu: Device) -> list[Access]:
    try:
        with WorkerHandle("emulator", BESIDE_THE_GPUS) as emulator:
            binary = compile_for_watch(gpu, job.plan.build)
            limit = job.plan.settings.timeout
            return _counted(replace(job, binary=binary, gpu=gpu, keep_in=None, pass_limit=limit), emulator)
    except (PointFailure, ConfigError) as error:
        raise NoCounters(str(error)) from None


def _explained(measured: list[Access], emulated: list[Access]) -> list[Access]:
    """Nsight Compute's figures, with the addresses that only the emulator sees."""
    seen = {(access.place, access.space, access.kind): access for access in emulated}
    return [
        replace(access, stride_bytes=twin.stride_bytes, array=twin.array, lane_bytes=twin.lane_bytes)
        if (twin := seen.get((access.place, access.space, access.kind)))
        else access
        for access in measured
    ]
