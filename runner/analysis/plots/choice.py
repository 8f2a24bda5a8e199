"""Chooses plots from what a sweep varied. Every frame here holds timed rows of one device."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from runner.analysis import axes, wording
from runner.analysis.plots.charts import Bars, Chart, HeatMap, Lines, Series
from runner.analysis.selection import rows_of
from runner.analysis.tables.ratios import ratio_of, ratios_of

_MOST_SERIES = 8
_MOST_BARS, _MOST_RATIO_BARS = 12, 64
_MOST_PARTS = 6
_MOST_STEPS = 8
_MOST_TUNABLES = 4


def family_charts(rows: pd.DataFrame) -> Iterator[Chart]:
    family = rows.family.iloc[0]
    for dtype, typed in rows.groupby("dtype", dropna=False):
        if typed.groupby("kernel")["shape"].nunique().max() > 1:
            yield from _against_size(axes.label(["kernel", "dtype"], (family, dtype)), typed)
    if len(rows) == 1 or rows.kernel.nunique() > 1 or axes.conditions(rows):
        yield _ladder(family, rows[rows["size"] == rows["size"].max()])
    title, problem = _main_problem(rows)
    tunables = sorted(axes.tunables(problem), key=lambda name: -problem[name].nunique())
    yield from (_against_tunable(title, problem, name) for name in tunables[:_MOST_TUNABLES])
    if len(tunables) > 1:
        yield from _heat_map(problem, *tunables[:2])
    yield from _pipeline(title, problem)


def ratio_charts(rows: pd.DataFrame) -> Iterator[Chart]:
    """This frame has a family's failed rows too. They leave gaps."""
    for dtype, typed in rows.groupby("dtype", dropna=False):
        if not (ratios := ratios_of(rows_of(typed))) or len(ratios.problems) < 2:
            continue
        title = f"{axes.label(['kernel', 'dtype'], (rows.family.iloc[0], dtype))}: speed against {ratios.baseline}"
        names, kernels = list(map(ratios.label, ratios.problems)), list(ratios.best)[:_MOST_SERIES]
        parts: dict[str, Any] = {
            kernel: [ratio_of(row) or math.nan for row in ratios.best[kernel]] for kernel in kernels
        }
        if len(names) * len(parts) <= _MOST_RATIO_BARS:
            yield Bars(title, "x", names, parts, marks={ratios.baseline: 1})
            continue
        series = [Series(kernel, range(len(names)), own) for kernel, own in parts.items()]
        series.append(Series(ratios.baseline, [0, len(names) - 1], [1, 1], "limit"))
        yield Lines(title, "shape", "speed against the baseline (x)", series, x_names=names)


def device_charts(rows: pd.DataFrame) -> Iterator[Chart]:
    for experiment, together in rows.groupby("experiment"):
        largest = together[together["size"] == together["size"].max()]
        if largest.family.nunique() > 1:
            yield _ladder(f"experiment {experiment}", largest)
    yield from _roofline(rows)


def _main_problem(rows: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """The one with the most rows, and of those the largest: times of different problems share no axis."""
    keys = ["shape", *(name for name in axes.conditions(rows) if name != "tag")]
    problems = rows.groupby(keys, dropna=False)["size"].agg(["count", "max"])
    number = np.lexsort((problems["max"], problems["count"]))[-1]
    problem = rows[rows.groupby(keys, dropna=False).ngroup() == number]
    named = list(dict.fromkeys(["dtype", *keys]))
    return f"{rows.family.iloc[0]}, {axes.label(named, tuple(problem.iloc[0][named]))}", problem


def _fastest(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return rows.sort_values("time_ms").drop_duplicates(keys).sort_index()


def _curves(rows: pd.DataFrame, x: str, others: list[str]) -> tuple[list[tuple[str, pd.DataFrame]], str]:
    """A curve for each kernel and each choice of `others`; if those are too many, each kernel's fastest."""
    keys = ["kernel", *others]
    merged = rows.groupby(keys, dropna=False).ngroups > _MOST_SERIES
    keys = ["kernel"] if merged else keys
    groups = list(_fastest(rows, [*keys, x]).groupby(keys, dropna=False))
    note = " (each kernel's fastest)" if merged and others else ""
    if len(groups) > _MOST_SERIES:
        groups = sorted(groups, key=lambda group: group[1].time_ms.median())[:_MOST_SERIES]
        note = f" (the {_MOST_SERIES} fastest kernels)"
    return [(axes.label(keys, tuple(key)), curve) for key, curve in groups], note


def _kind(curve: pd.DataFrame) -> str:
    return "vendor" if curve.baseline.any() else "kernel"


def _floor_ms(rows: pd.DataFrame) -> "pd.Series[float]":
    return rows.time_ms * rows.peak_fraction


def _is_compute_bound(rows: pd.DataFrame) -> bool:
    return bool((rows.gflops / rows.peak_gflops > (rows.gbps / rows.peak_gbps).fillna(0)).all())


def _against_size(title: str, rows: pd.DataFrame) -> Iterator[Chart]:
    rows = rows.sort_values(["size", "shape"]).reset_index(drop=True)
    # The product of several dims may count nothing, as a matrix product's does. Such shapes go by their names.
    shapes = list(rows["shape"].unique()) if rows["shape"].str.contains("x").any() else []
    rows["x"] = rows["shape"].map(shapes.index) if shapes else rows["size"]
    curves, note = _curves(rows, "x", [*axes.conditions(rows), *axes.tunables(rows)])
    ends = [rows.x.min(), rows.x.max()]

    def lines(column: str, what: str, unit: str, limit: Series) -> Lines:
        series = [Series(label, list(curve.x), list(curve[column]), _kind(curve)) for label, curve in curves]
        series = [line for line in (*series, limit) if np.isfinite(line.y).any()]
        name, x_label = f"{title}: {what} against size{note}", "shape" if shapes else "size (elements)"
        names = [wording.value("shape", shape) for shape in shapes]
        return Lines(name, x_label, f"{what} ({unit})", series, column == "time_ms", names, x_is_size=True)

    if rows.gbps.notna().any():
        yield lines("gbps", "bandwidth", "GB/s", Series("peak", ends, [rows.peak_gbps.max()] * 2, "limit"))
    if _is_compute_bound(rows.tail(1)):
        yield lines("gflops", "rate", "GFLOP/s", Series("peak", ends, [rows.peak_gflops.max()] * 2, "limit"))
    floor = _floor_ms(rows).groupby(rows.x).min()
    yield lines("time_ms", "time", "ms", Series("at peak", list(floor.index), list(floor), "limit"))


def _ladder(title: str, rows: pd.DataFrame) -> Bars:
    column, unit = ("gflops", "GFLOP/s") if _is_compute_bound(rows) else ("gbps", "GB/s")
    if rows[column].isna().any():
        column, unit = "time_ms", "ms"
    keys = ["shape", *axes.conditions(rows)] if rows["shape"].nunique() > 1 else axes.conditions(rows)
    # The last conditions give way until the bars are few enough to read.
    while keys and rows.groupby(keys, dropna=False).ngroups > _MOST_PARTS:
        keys = keys[:-1]
    best = _fastest(rows, ["kernel", *keys])
    note = " (fastest of each)" if len(best) < len(rows) else ""
    merit = best.groupby("kernel")[column].median() * (-1 if column == "time_ms" else 1)
    names = list(merit.nlargest(_MOST_BARS).index[::-1])
    groups: Any = best.groupby(keys, dropna=False) if keys else [((), best)]
    parts: dict[str, Any] = {
        axes.label(keys, key): list(group.set_index("kernel")[column].reindex(names)) for key, group in groups
    }
    peaks = sorted(set(rows[f"peak_{column}"].dropna().round())) if column != "time_ms" else []
    size = f", size {wording.value('shape', rows['shape'].iloc[0])}" if rows["shape"].nunique() == 1 else ""
    marks = {f"peak ({peak:,.0f})": peak for peak in peaks}
    vendors = frozenset(rows.kernel[rows.baseline])
    return Bars(f"{title}{size}: kernels side by side{note}", unit, names, parts, vendors=vendors, marks=marks)


def _time_marks(rows: pd.DataFrame) -> dict[str, float]:
    marks = {"vendor": rows.baseline_ms.min(), "at peak": _floor_ms(rows).min()}
    return {name: ms for name, ms in marks.items() if not math.isnan(ms)}


def _in_order(rows: pd.DataFrame, column: str) -> list[Any]:
    by = column.removesuffix("_shape")
    return list(rows.dropna(subset=column).sort_values([by, column])[column].unique())


def _against_tunable(title: str, rows: pd.DataFrame, column: str) -> Lines:
    rows = rows.fillna({"overrides": "none"})
    own = rows[rows.groupby("kernel")[column].transform("nunique") > 1]
    values = _in_order(own, column)
    others = [name for name in (*axes.tunables(own), *axes.conditions(own)) if name != column]
    curves, note = _curves(own, column, others)
    places = list(range(len(values)))
    series = [
        Series(label, places, list(curve.set_index(column).time_ms.reindex(values)), _kind(curve))
        for label, curve in curves
    ]
    for name, ms in _time_marks(rows).items():
        series.append(Series(name, [0, places[-1]], [ms, ms], "vendor" if name == "vendor" else "limit"))
    name, unit = wording.title(column), {"block_shape": " (threads)", "grid_shape": " (blocks)"}.get(column, "")
    names = [wording.value(column, value) for value in values]
    return Lines(f"{title}: time against {name}{note}", name + unit, "time (ms)", series, x_names=names)


def _heat_map(rows: pd.DataFrame, across: str, down: str) -> Iterator[HeatMap]:
    for _, own in rows.dropna(subset=[across, down]).groupby("kernel"):
        xs, ys = _in_order(own, across), _in_order(own, down)
        if min(len(xs), len(ys)) < 2:
            continue
        ms = own.groupby([down, across]).time_ms.min().unstack().reindex(index=ys, columns=xs)
        named = ["kernel", "dtype", "shape"]
        note = " (fastest of each)" if len(own) > ms.count().sum() else ""
        yield HeatMap(
            f"{axes.label(named, tuple(own.iloc[0][named]))}: time by two tunables{note}",
            wording.title(across),
            wording.title(down),
            [wording.value(across, x) for x in xs],
            [wording.value(down, y) for y in ys],
            ms.to_numpy().tolist(),
            _time_marks(rows),
        )


def _pipeline(title: str, rows: pd.DataFrame) -> Iterator[Bars]:
    best = _fastest(rows, ["kernel"]).nsmallest(_MOST_BARS, "time_ms")[::-1]
    steps = pd.DataFrame(
        [(row["kernel"], step["name"], step["time_ms"]) for row in best.to_dict("records") for step in row["steps"]],
        columns=["kernel", "step", "ms"],
    ).dropna()
    if len(steps) <= len(best):
        return
    # The rounds of a repeat count as one step.
    steps["step"] = steps.step.str.replace(r"(\[\d+\])+$", "", regex=True)
    longest = steps.groupby("step").ms.sum().nlargest(_MOST_STEPS).index
    steps["step"] = steps.step.where(steps.step.isin(longest), "other steps")
    parts: dict[str, Any] = {
        str(name): list(group.groupby("kernel").ms.sum().reindex(best.kernel, fill_value=0))
        for name, group in steps.groupby("step", sort=False)
    }
    vendors = frozenset(rows.kernel[rows.baseline])
    yield Bars(f"{title}: steps", "ms", list(best.kernel), parts, True, vendors, _time_marks(rows))


def _roofline(rows: pd.DataFrame) -> Iterator[Lines]:
    rows = rows[(rows.flops > 0) & (rows.bytes > 0)]
    if rows.empty:
        return
    rows = _fastest(rows, ["kernel", "dtype", "shape"])
    rows = rows.assign(intensity=rows.flops / rows.bytes, group=rows.family.where(~rows.baseline, "vendors' libraries"))
    groups = list(rows.groupby("group"))[: 2 * _MOST_SERIES]
    series = [Series(str(name), list(group.intensity), list(group.gflops), "dots") for name, group in groups]
    bandwidth = rows.peak_gbps.max()
    roofs = rows.dropna(subset="peak_gbps").groupby("peak_gflops").dtype.unique()
    if len(roofs):
        ridges = roofs.index / bandwidth
        left, right = min(rows.intensity.min(), ridges.min()) / 2, max(rows.intensity.max(), ridges.max()) * 4
        slope = [left, ridges.max()]
        series.append(Series(f"memory: {bandwidth:,.0f} GB/s", slope, [x * bandwidth for x in slope], "roof"))
        for peak, ridge, dtypes in zip(roofs.index, ridges, roofs, strict=True):
            label = f"{', '.join(sorted(filter(pd.notna, dtypes)))}: {peak:,.0f} GFLOP/s".removeprefix(": ")
            series.append(Series(label, [ridge, right], [peak, peak], "roof"))
    yield Lines("roofline", "arithmetic intensity (flop/byte)", "rate (GFLOP/s)", series, log_y=True)
