"""Runs a point once more under Nsight Compute, for its hardware counters."""

import csv
import re
import statistics
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from runner.measure.job import Job, Mode
from runner.results.row import Row
from runner.spec.errors import PASSED, ConfigError, in_words
from runner.toolchain.toolkits import find_cuda_tool
from runner.worker.handle import WorkerHandle

_DURATION = "gpu__time_duration.sum"
# By column. All but the last are percentages.
METRICS = {
    "dram_throughput": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "sm_throughput": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "l2_hit_rate": "lts__t_sector_hit_rate.pct",
    "achieved_occupancy": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "bank_conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
}
_NOT_FOUND = re.compile(r"==ERROR== Failed to find metric (.*)")
_OPTIONS = "--clock-control none --target-processes all --profile-from-start off --csv --page raw --print-units base"


class NoCounters(Exception):
    pass


def require_profiler() -> Path:
    if path := find_cuda_tool("ncu"):
        return path
    raise ConfigError("profile=true needs Nsight Compute (ncu), a part of the CUDA toolkit: put it on PATH")


def profile(job: Job, device_index: int) -> Row:
    """The columns that this GPU has a metric for. Of one that it lacks, ncu may say n/a, or refuse to run."""
    asked = list(METRICS.values())
    while True:
        log, failure = _profiled(job, device_index, asked)
        refused = " ".join(_NOT_FOUND.findall(log))
        if (known := [metric for metric in asked if metric.partition(".")[0] not in refused]) == asked:
            return counters(log, failure)
        asked = known


def _profiled(job: Job, device_index: int, asked: Sequence[str]) -> tuple[str, str | None]:
    metrics = ",".join([_DURATION, *asked])
    flush = "none" if job.plan.settings.l2 == "warm" else "all"
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        log.touch()
        wrapper = [str(require_profiler()), *_OPTIONS.split(), "--cache-control", flush]
        try:
            with WorkerHandle("cuda", device_index, [*wrapper, "--metrics", metrics, "--log-file", str(log)]) as worker:
                outcome = worker.run(replace(job, mode=Mode.UNDER_TOOL))
                if outcome.status in PASSED:
                    worker.finish()
            failure = None if outcome.status in PASSED else in_words(outcome.findings)
        except ConfigError as error:
            failure = str(error)
        return log.read_text(errors="replace"), failure


def counters(log: str, failure: str | None = None) -> Row:
    """Over all the launches: shares are weighted by each launch's duration, and conflicts are summed."""
    lines = log.splitlines()
    if "ERR_NVGPUCTRPERM" in log:
        raise NoCounters("this user may not read them; ask for the driver option NVreg_RestrictProfilingToAdminUsers=0")
    if failure := next((line.removeprefix("==ERROR== ") for line in lines if line.startswith("==ERROR==")), failure):
        raise NoCounters(failure)
    # The row under the header holds units.
    launches = list(csv.DictReader(line for line in lines if line.startswith('"')))[1:]
    if not launches:
        raise NoCounters("the timed steps launch no kernel")

    values: dict[str, list[float]] = {}
    for name, metric in {_DURATION: _DURATION, **METRICS}.items():
        with suppress(KeyError, ValueError):
            values[name] = [float(launch[metric].replace(",", "")) for launch in launches]
    if not (durations := values.pop(_DURATION, None)):
        raise NoCounters(f"this GPU does not give {_DURATION}")
    conflicts = {"bank_conflicts": int(sum(values.pop("bank_conflicts")))} if "bank_conflicts" in values else {}
    return {name: statistics.fmean(percentages, durations) / 100 for name, percentages in values.items()} | conflicts
