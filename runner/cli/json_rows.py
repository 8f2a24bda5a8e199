"""--json: a line for each row on standard output, and all else on standard error."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from typing import Any

# Not results.row's, which imports NumPy: the worker's start waits for this module.
Row = dict[str, Any]
WriteRow = Callable[[Row], None]
_OUT, _ERROR = 1, 2


@contextmanager
def json_rows(is_wanted: bool) -> Iterator[WriteRow]:
    """Enter it before a worker starts, since kernels print too."""
    if not is_wanted:
        yield lambda _: None
        return
    sys.stdout.flush()
    with os.fdopen(os.dup(_OUT), "w", encoding="utf-8") as out, redirect_stdout(sys.stderr):
        os.dup2(_ERROR, _OUT)
        try:
            yield lambda row: print(json.dumps(_plain(_with_every_column(row))), file=out, flush=True)
        finally:
            os.dup2(out.fileno(), _OUT)


def _with_every_column(row: Row) -> Row:
    # pyarrow is slow to import.
    from runner.results.schema import to_table

    [stored] = to_table([row]).to_pylist()
    return {**stored, **{column: value for column, value in row.items() if column not in stored}}


def _plain(value: object) -> object:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, datetime):
        return value.isoformat()
    return None if isinstance(value, float) and not math.isfinite(value) else value
