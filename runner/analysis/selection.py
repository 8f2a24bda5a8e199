"""Picks stored rows: the latest sweep, or what filters select."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from runner.analysis import wording
from runner.results.row import PARAM_PREFIX, PROBLEM, Row
from runner.spec.errors import ConfigError, abbreviated, suggestion
from runner.spec.language.snippets import split_outside_brackets
from runner.spec.language.values import parse_param, parse_switch
from runner.spec.settings import FIELD_PREFIX, parse_key
from runner.spec.units import format_shape

_COLUMN_OF_KEY = {"timing.l2": "l2", "timing.batch": "batch", "sweep": "sweep_id"}
_SHAPE_COLUMNS = {"size": "shape", "block": "block_shape", "grid": "grid_shape"}
_IDS = ("sweep_id", "run_id", "point_id", "git_commit")
_NEVER_SHOWN = {
    *("schema_version", "run_id", "sweep_id", "point_id", "timestamp", "experiment", "steps", "timing_method"),
    *("host", "driver", "compiler", "source_hash", "git_commit", "command", "device_index", "other_processes"),
    *("h2d_ms", "d2h_ms", "setup_ms", "compile_s", "cpu_ms", "baseline_ms", "speedup_end_to_end", "max_abs_err"),
    *("bytes", "peak_gbps", "peak_gflops", "sm_clock_mhz", "power_w", "temperature_c", "throttled"),
    *("sanitized", "watched", "depends_on", "defined_in", "build_hash", "placements_ms", "tick_ms"),
    *("autotuned", "configs", "configs_verified"),
}


def latest_sweep(table: pa.Table) -> pa.Table:
    newest = pc.index(table["timestamp"], pc.max(table["timestamp"])).as_py()
    return table.filter(pc.field("sweep_id") == table["sweep_id"][newest])


def filtered(table: pa.Table, filters: Sequence[str]) -> pa.Table:
    """Each filter is `column=a,b`, with values spelled as on a run's command line or as a table shows them."""
    for word in filters:
        key, _, text = word.partition("=")
        column = _column_of(key, table)
        condition = pc.scalar(False)
        for part in split_outside_brackets(text):
            try:
                condition |= (
                    _has_override(table, key, part) if key != column == "overrides" else _matches(table, column, part)
                )
            except ConfigError:
                raise
            except ValueError as error:
                raise ConfigError(f"{abbreviated(word)}: {error}") from None
        if pa.types.is_string(table.schema.field(column).type):
            condition |= pc.field(column) == text
        if not len(matching := table.filter(condition)):
            shown = _SHAPE_COLUMNS.get(column, column)
            found = ", ".join(wording.value(shown, held) for held in _distinct(table, shown))
            raise ConfigError(f"no row has {abbreviated(word)}; the rows have {abbreviated(found or 'null', 200)}")
        table = matching
    return table


def _column_of(key: str, table: pa.Table) -> str:
    if key.startswith(FIELD_PREFIX):
        return "overrides"
    column = _COLUMN_OF_KEY.get(key, key.replace("params.", PARAM_PREFIX, 1))
    for name in (column, PARAM_PREFIX + column):
        if name in table.column_names:
            return name
    raise ConfigError(f"there is no column '{abbreviated(key)}'; {suggestion(column, table.column_names)}")


def _distinct(table: pa.Table, column: str) -> list[Any]:
    values: list[Any] = pc.unique(table[column]).drop_null().to_pylist()
    return values


def _one_of(table: pa.Table, column: str, is_meant: Callable[[Any], bool]) -> Any:
    meant = list(filter(is_meant, _distinct(table, column)))
    return pc.field(column).isin(pa.array(meant, table.schema.field(column).type))


def _has_override(table: pa.Table, key: str, text: str) -> Any:
    word = f" {key.removeprefix(FIELD_PREFIX)}={text} "
    return _one_of(table, "overrides", lambda held: word in f" {held} ")


def _matches(table: pa.Table, column: str, text: str) -> Any:
    field, kind = pc.field(column), table.schema.field(column).type
    if text in ("null", wording.value(column, None)):
        return field.is_null()
    if column in _SHAPE_COLUMNS:
        shape = parse_key(column, text)
        spelled = pc.field(_SHAPE_COLUMNS[column])
        if len(shape) > 1:
            return spelled == format_shape(shape)
        # As in a run, one number may stand for every dim.
        return (field == shape[0]) | spelled.isin([format_shape(shape * count) for count in (2, 3)])
    if column == "shape":
        return field == format_shape(parse_key("size", text))
    if column in _IDS:
        return pc.starts_with(field, text)
    if column in ("dtype", "cache"):
        return field == str(parse_key(column, text))
    if pa.types.is_string(kind):
        return field == text.strip("'\"")
    if pa.types.is_boolean(kind):
        return field == parse_switch(text)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        if isinstance(number := parse_param(text), str):
            raise ValueError("this column holds numbers")
        return _one_of(table, column, lambda held: number == held or number == float(wording.value(column, held)))
    raise ValueError("this column cannot be filtered on here; pandas can")


def identities(rows: pd.DataFrame) -> "pd.Series[str]":
    """What tells points apart: the id, which has only the kernel's name, and where that kernel is defined.

    A row that does not say where, as those before 0.3 do not, joins the point's other rows if they agree.
    """
    places = rows.groupby("point_id").defined_in
    only_place = places.transform("first").where(places.transform("nunique") == 1)
    return rows.point_id + " " + rows.defined_in.fillna(only_place).fillna("")


def identity_columns(*tables: pa.Table) -> pd.DataFrame:
    """Those that `identities` needs, of the tables one after another."""
    rows: pd.DataFrame = pa.concat_tables(table.select(["point_id", "defined_in"]) for table in tables).to_pandas()
    return rows


def latest_of_each(table: pa.Table, *keys: str) -> pa.Table:
    """The last row for each point and each value of `keys`, in the order in which they were measured."""
    rows = table.select([*keys, "timestamp"]).to_pandas().assign(point=identities(identity_columns(table)))
    ordered = rows.sort_values("timestamp", kind="stable")
    return table.take(ordered.drop_duplicates(["point", *keys], keep="last").index.to_numpy())


def without_latest_of(later: pa.Table, file: pa.Table) -> pa.Table:
    """A file of a store gains the rows of later runs, which must not be paired with themselves."""
    is_later = pc.field("run_id").isin(latest_of_each(later)["run_id"])
    return file.filter(~(is_later & pc.field("point_id").isin(file.filter(~is_later)["point_id"])))


def with_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """For showing: kernels that share a name say where each is defined."""
    kernels = list(zip(frame.kernel, frame.defined_in.fillna(""), frame.task.fillna(""), strict=True))
    labels = wording.kernel_labels(kernels)
    return frame.assign(kernel=[labels[kernel] for kernel in kernels])


def with_baselines(selected: pa.Table, stored: pa.Table) -> pd.DataFrame:
    """Adds `baseline_ms` and `vs_baseline`. The vendor's row need only be in a selected sweep; its own comes first."""
    frame: pd.DataFrame = selected.to_pandas()
    usable = pc.field("baseline") & (pc.field("status") == "ok") & pc.field("time_ms").is_valid()
    vendors = stored.filter(usable & pc.field("sweep_id").isin(pc.unique(selected["sweep_id"]))).to_pandas()
    vendors = vendors.sort_values("timestamp")

    def looked_up(keys: list[str]) -> "pd.Series[float]":
        latest = vendors.drop_duplicates(keys, keep="last")[[*keys, "time_ms"]]
        return frame[keys].astype(object).merge(latest.astype(dict.fromkeys(keys, object)), "left", keys).time_ms

    baseline_ms = looked_up([*PROBLEM, "sweep_id"]).fillna(looked_up([*PROBLEM]))
    return frame.assign(baseline_ms=baseline_ms, vs_baseline=baseline_ms / frame.time_ms)


def rows_of(frame: pd.DataFrame) -> list[Row]:
    """For tables: plain values, and None for null."""
    names = [name for name in frame.columns if name not in _NEVER_SHOWN and frame[name].notna().any()]
    columns = {name: frame[name].astype(object).where(frame[name].notna(), None).tolist() for name in names}
    for name in columns.keys() & {"warnings", "lines", "stalls"}:
        columns[name] = [None if items is None else list(items) for items in columns[name]]
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
