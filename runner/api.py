"""The Python interface. Arguments are the command line's keys. A kernel that fails is a row; only `check` raises."""

import logging
import os
import sys
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd

from runner.analysis import checks
from runner.analysis.selection import with_baselines
from runner.backends.cuda.discovery import gpu_expected
from runner.config.request import build_request
from runner.files.paths import typed_path
from runner.inline.functions import Candidates, Code, bench_keys, call_of_bench
from runner.inline.kernels import overrides_of
from runner.results import schema, store
from runner.results.row import Row
from runner.spec.errors import ConfigError
from runner.spec.hardware.systems import require_system
from runner.spec.points import Request
from runner.studies import tune as tuning
from runner.studies.check import study as checking
from runner.studies.options import TIME, parse_budget, parse_objective
from runner.studies.tuner import PLACING_COLUMNS, Standings
from runner.sweep.events import Notice, Stored
from runner.sweep.execution import NO_GPU, execute
from runner.usercode import libraries

__all__ = ["CheckFailed", "ConfigError", "bench", "check", "emulate_cuda", "load", "run", "sweep", "tune"]

_log = logging.getLogger("runner")


class CheckFailed(AssertionError):
    """`failures` has a row for each distinct fault, the smallest first."""

    def __init__(self, message: str, failures: pd.DataFrame | None = None) -> None:
        super().__init__(message)
        self.failures = failures


def run(**keys: Any) -> pd.DataFrame:
    """Runs one point, or a saved experiment: `run(kernel="sum", size="1M", params={"items": 4})`.

    Here and below, `kernel` may be a dict of the YAML's fields, with functions in place of `file.py:function`.
    """
    return _frame(_drain(execute(_request(keys, sweeping=False)))[0])


def bench(function: Candidates, inputs: Code, reference: Code | None = None, **keys: Any) -> pd.DataFrame:
    """Verifies and times a function: `bench(ModelNew(), inputs=get_inputs, reference=Model())`. Returns the rows.

    `inputs` returns the arguments, as a list or a dict. `keys` are those of `sweep`, and fields such as `backward`.
    `function` may be a dict of candidates by name. With a `baseline`, the column `vs_baseline` has each one's speed-up.
    """
    request = _request(bench_keys(function, inputs, reference, keys), sweeping=True)
    table = schema.to_table(_drain(execute(request))[0])
    frame: pd.DataFrame = with_baselines(table, table) if keys.get("baseline") else table.to_pandas()
    return frame


def emulate_cuda() -> None:
    """Without a GPU, lets this process's own PyTorch and Triton use the emulator for one. With a GPU it does nothing.

    `bench` needs it only if your script uses CUDA itself, as by `model.cuda()` or `load_inline`. Call it before that.
    """
    require_system(only_reads=False)
    if not gpu_expected():
        libraries.emulate_cuda()


def sweep(**keys: Any) -> pd.DataFrame:
    """Runs the product of the lists: `sweep(kernel="sum", block=[256, 512])`. A tuple is one shape."""
    return _frame(_drain(execute(_request(keys, sweeping=True)))[0])


def tune(budget: float = tuning.DEFAULT_BUDGET_S, objective: str = TIME, **keys: Any) -> pd.DataFrame:
    """Searches a sweep for `budget` seconds and stores every trial. Returns the finalists, each problem's winner first.

    A finalist's row is its last one, with `rank`, `tied`, `default` and `final_ms`, its median over the final's rounds.
    With `objective="energy_j"` the least energy wins, and `final_j` has that.
    """
    request = _request(keys, sweeping=True)
    _, all_standings = _drain(tuning.tune(request, parse_budget(budget), parse_objective(objective)))
    placings = [placing for standings in all_standings for placing in standings.placings]
    columns = {column: [placing[column] for _, placing in placings] for column in PLACING_COLUMNS}
    return _frame([row for row, _ in placings]).assign(**columns)


def check(
    function: Candidates | None = None,
    inputs: Code | None = None,
    reference: Code | None = None,
    *,
    budget: float = checking.DEFAULT_BUDGET_S,
    **keys: Any,
) -> pd.DataFrame:
    """Searches for sizes and inputs that break a kernel: `check(kernel="mine")`. Returns the points tried.

    For a function, it takes the arguments of `bench`, and tries other layouts too.
    Raises CheckFailed with the shrunk failures, which are stored, and ConfigError if nothing could be verified.
    """
    __tracebackhide__ = True  # pytest then points at the user's line
    if function is not None or inputs or reference:
        if not (function is not None and inputs and (reference or keys.get("check"))):
            raise ConfigError("check takes kernel=, or else a function with its inputs= and its reference=")
        keys = bench_keys(function, inputs, reference, keys, for_check=True)
    reports = list(checking.check(_request(keys, sweeping=True), parse_budget(budget), _log_notice))
    if faults := [fault for report in reports for fault in report.faults]:
        for fault in faults if function is not None else ():
            row = fault.smallest.row
            row["command"] = call_of_bench(sys._getframe(1), checks.keys_of(fault), row["kernel"])
        texts = (
            "\n  ".join([f"{fault.smallest.row['status']}  {checks.heading(fault)}", *checks.details(fault)])
            for fault in faults
        )
        raise CheckFailed("\n".join(texts), _frame([fault.smallest.row for fault in faults]))
    unverified = [checks.why_unverified(report) for report in reports if not report.passed]
    if len(unverified) == len(reports):
        raise ConfigError("\n".join(unverified))
    for reason in unverified:
        _log.warning(reason)
    for report in reports:
        if report.passed and report.not_tried:
            _log.info("%s: %s", report.kernel, checks.not_tried(report))
    return _frame([trial.row for report in reports for trial in report.tried])


def _request(keys: dict[str, Any], sweeping: bool) -> Request:
    require_system(only_reads=False)
    return replace(build_request(overrides_of(keys, sweeping)), keeps_workers=True)


def _log_notice(event: object) -> None:
    if event == NO_GPU:
        _log_once(NO_GPU.text)
    elif isinstance(event, Notice):
        _log.warning(event.text)


@cache
def _log_once(text: str) -> None:
    _log.warning(text)


def load(path: str | os.PathLike[str] = "outputs") -> pd.DataFrame:
    """Reads a results folder, or one of its files. A damaged file is named in a warning and passed over."""
    frame: pd.DataFrame = store.read(typed_path(path)).to_pandas()
    return frame


def _drain(events: Generator[object, None, None]) -> tuple[list[Row], list[Standings]]:
    rows, all_standings = [], []
    with closing(events):
        for event in events:
            _log_notice(event)
            if isinstance(event, Stored):
                rows.append(event.row)
            elif isinstance(event, Standings):
                all_standings.append(event)
    return rows, all_standings


def _frame(rows: list[Row]) -> pd.DataFrame:
    frame: pd.DataFrame = schema.to_table(rows).to_pandas()
    return frame
