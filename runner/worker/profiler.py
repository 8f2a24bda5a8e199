"""Runs a point once more under Nsight Compute, for its hardware counters."""

import csv
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from runner.backends.host import plain_name
from runner.measure.job import Job
from runner.results.lines import Access, SourceLine
from runner.results.row import Row
from runner.spec.errors import PASSED, ConfigError, in_words
from runner.spec.plan import LaunchConfig
from runner.toolchain.toolkits import find_cuda_tool
from runner.worker import source_page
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
_OPTIONS = (
    "--clock-control none --target-processes all --profile-from-start off --section SourceCounters "
    "--csv --page raw --print-units base"
)
_REPORT = "profile.ncu-rep"


class NoCounters(Exception):
    pass


def profile(job: Job, device_index: int) -> tuple[Row, list[Access] | None, dict[SourceLine, float]]:
    """The columns that this GPU has a metric for, the accesses if any has a line, and each line's share of the stalls.

    Of a metric that the GPU lacks, ncu may say n/a, or refuse to run.
    """
    if not (ncu := find_cuda_tool("ncu")):
        raise NoCounters("they need Nsight Compute (ncu), a part of the CUDA toolkit: put it on PATH")
    asked = list(METRICS.values())
    with tempfile.TemporaryDirectory() as folder:
        report = (job.keep_in or Path(folder)) / _REPORT
        while True:
            log, failure = _profiled(ncu, job, device_index, asked, Path(folder, "log"), report)
            refused = " ".join(_NOT_FOUND.findall(log))
            if (known := [metric for metric in asked if metric.partition(".")[0] not in refused]) == asked:
                break
            asked = known
        totals = counters(log, failure)
        command = [str(ncu), "--import", str(report), *source_page.OPTIONS.split()]
        page = subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=os.environ | {"LC_ALL": "C"}
        )
    accesses, stalls = source_page.read_source_page(page.stdout, partial(_step_of, job))
    return totals, accesses or None, stalls


def _step_of(job: Job, function: str, earlier_launches: int) -> str:
    steps = (step for step in job.plan.steps if isinstance(step, LaunchConfig) and step.timed)
    names = [step.name for step in steps if job.binary.entry(step.entry).symbol == function]
    return names[earlier_launches] if earlier_launches < len(names) else plain_name(function)


def _profiled(
    ncu: Path, job: Job, device_index: int, asked: Sequence[str], log: Path, report: Path
) -> tuple[str, str | None]:
    flush = "none" if job.plan.settings.l2 == "warm" else "all"
    wrapper = [str(ncu), *_OPTIONS.split(), "--cache-control", flush, "--metrics", ",".join([_DURATION, *asked])]
    # In the name of a report, % starts a macro.
    wrapper += ["--log-file", str(log), "--export", str(report).replace("%", "%%")]
    log.write_text("")
    report.unlink(missing_ok=True)
    try:
        with WorkerHandle("cuda", device_index, wrapper) as worker:
            outcome = worker.run(job)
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
