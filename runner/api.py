"""The Python interface. Arguments are the command line's keys; a kernel that fails is a row, not an exception."""

import logging
import os
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from runner.config.overrides import Overrides
from runner.config.request import build_request
from runner.results import schema, store
from runner.results.row import Row
from runner.spec.errors import ConfigError
from runner.studies import tune as tuning
from runner.studies.contest import Standings
from runner.sweep.events import Notice, Stored
from runner.sweep.execution import execute

__all__ = ["ConfigError", "load", "run", "sweep", "tune"]

_log = logging.getLogger("runner")


def run(**keys: Any) -> pd.DataFrame:
    """Runs one point, or a saved experiment: `run(kernel="sum", size="1M", params={"items": 4})`."""
    return _frame(_drain(execute(build_request(Overrides.from_arguments(keys, sweeping=False))))[0])


def sweep(**keys: Any) -> pd.DataFrame:
    """Runs the product of the lists: `sweep(kernel="sum", block=[256, 512])`. A tuple is one shape."""
    return _frame(_drain(execute(build_request(Overrides.from_arguments(keys, sweeping=True))))[0])


def tune(budget: float = tuning.DEFAULT_BUDGET_S, **keys: Any) -> pd.DataFrame:
    """Searches a sweep for `budget` seconds and stores every trial. Returns the finalists, each problem's winner first.

    A finalist's row is its last one, with `rank`, `tied`, `default` and `final_ms`, its median over the final's rounds.
    """
    request = build_request(Overrides.from_arguments(keys, sweeping=True))
    _, contests = _drain(tuning.tune(request, tuning.parse_budget(budget)))
    ranked = [entry for standings in contests for entry in enumerate(standings.finalists, 1)]
    return _frame([finalist.row for _, finalist in ranked]).assign(
        rank=[rank for rank, _ in ranked],
        tied=[finalist.tied for _, finalist in ranked],
        default=[finalist.default for _, finalist in ranked],
        final_ms=[finalist.time.median for _, finalist in ranked],
    )


def load(path: str | os.PathLike[str] = "outputs") -> pd.DataFrame:
    """Reads a results folder, or one of its files. A damaged file is named in a warning and passed over."""
    frame: pd.DataFrame = store.read(Path(path).expanduser()).to_pandas()
    return frame


def _drain(events: Generator[object, None, None]) -> tuple[list[Row], list[Standings]]:
    rows, contests = [], []
    with closing(events):
        for event in events:
            if isinstance(event, Notice):
                _log.warning(event.text)
            elif isinstance(event, Stored):
                rows.append(event.row)
            elif isinstance(event, Standings):
                contests.append(event)
    return rows, contests


def _frame(rows: list[Row]) -> pd.DataFrame:
    frame: pd.DataFrame = schema.to_table(rows).to_pandas()
    return frame
