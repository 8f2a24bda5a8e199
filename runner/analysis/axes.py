"""What a sweep varied, read back from its rows."""

import pandas as pd

from runner.analysis import wording
from runner.results.row import CONDITIONS, PARAM_PREFIX


def tunables(frame: pd.DataFrame) -> list[str]:
    """What was varied in how a problem is solved."""
    params = (name for name in frame if str(name).startswith(PARAM_PREFIX))
    chosen = _varied(frame, ["block_shape", *params, "cache", "overrides"])
    # A grid may only have followed from the size or the block.
    all_else = frame.groupby(["kernel", "shape", "dtype", "data", *chosen], dropna=False)
    return [*chosen, "grid_shape"] if all_else.grid_shape.nunique().max() > 1 else chosen


def conditions(frame: pd.DataFrame) -> list[str]:
    """What was varied in the problem or its measurement, size apart."""
    return [name for name in (*CONDITIONS, "tag") if frame[name].nunique() > 1]


def _varied(frame: pd.DataFrame, columns: list[object]) -> list[str]:
    """Within one kernel: two kernels that merely have different defaults are no sweep."""
    counts = (
        frame.fillna({"overrides": ""})
        .groupby(["kernel", "data"], dropna=False)[list(map(str, columns))]
        .nunique()
        .max()
    )
    return [str(name) for name, count in counts.items() if count > 1]


def label(columns: list[str], values: tuple[object, ...]) -> str:
    """Such as `sum, float32, block 256`."""
    shown = ((column, wording.value(column, held)) for column, held in zip(columns, values, strict=True))
    named = ("kernel", "dtype", "cache", "init", "data", "layout", "tag", "overrides")
    return ", ".join(
        text if column in named else f"{wording.title(column)} {text}" for column, text in shown if text != "-"
    )
