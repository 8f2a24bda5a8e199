"""The Python interface. Arguments are the command line's keys; a kernel that fails is a row, not an exception."""

import logging
import os
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from runner.config.overrides import Overrides
from runner.config.request import build_request
from runner.execute.events import Notice, Stored
from runner.execute.sweep import execute
from runner.results import schema, store
from runner.spec.errors import ConfigError

__all__ = ["ConfigError", "load", "run", "sweep"]

_log = logging.getLogger("runner")


def run(**keys: Any) -> pd.DataFrame:
    """Runs one point, or a saved experiment: `run(kernel="sum", size="1M", params={"items": 4})`."""
    return _rows_of(Overrides.from_arguments(keys, sweeping=False))


def sweep(**keys: Any) -> pd.DataFrame:
    """Runs the product of the lists: `sweep(kernel="sum", block=[256, 512])`. A tuple is one shape."""
    return _rows_of(Overrides.from_arguments(keys, sweeping=True))


def load(path: str | os.PathLike[str] = "outputs") -> pd.DataFrame:
    """Reads a results folder, or one of its files. A damaged file is named in a warning and passed over."""
    frame: pd.DataFrame = store.read(Path(path).expanduser()).to_pandas()
    return frame


def _rows_of(overrides: Overrides) -> pd.DataFrame:
    rows = []
    with closing(execute(build_request(overrides))) as events:
        for event in events:
            if isinstance(event, Notice):
                _log.warning(event.text)
            elif isinstance(event, Stored):
                rows.append(event.row)
    frame: pd.DataFrame = schema.to_table(rows).to_pandas()
    return frame
