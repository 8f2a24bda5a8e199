"""Draws a chart as a PNG, with no display and none of pyplot's global state."""

import io
import itertools
import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from runner.analysis import wording
from runner.analysis.plots.charts import Bars, Chart, HeatMap, Lines, Series
from runner.spec.errors import abbreviated
from runner.spec.units import format_count

_STYLE: Any = {
    # A tag with two dollar signs is no formula.
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "legend.frameon": False,
    "legend.fontsize": 9,
}
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a5195", "#999933", "#888888")
_LIMIT: dict[str, Any] = {"color": "#b2182b", "linestyle": ":", "linewidth": 1.6}
_VENDOR: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.3}
_QUANTITIES = {"ms": "time", "GB/s": "bandwidth", "GFLOP/s": "rate", "x": "speed against the baseline"}
_MOST_TICKS = 16
_MOST_MARKERS = 40
_MOST_LABELLED_CELLS = 150


def draw(chart: Chart, device: str) -> bytes:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(9, _height(chart)), dpi=100)
        plot = figure.add_subplot()
        if isinstance(chart, Lines):
            _lines(plot, chart)
        elif isinstance(chart, Bars):
            _bars(plot, chart)
        else:
            _heat_map(figure, plot, chart)
        title = f"{textwrap.fill(_text(chart.title, 170), 90)}\n{_text(device)}"
        figure.suptitle(title, y=1 - 0.08 / figure.get_figheight(), fontsize=11)
        handles, labels = plot.get_legend_handles_labels()
        if handles:
            wrapped = ["\n".join(textwrap.fill(line, 32) for line in label.strip().splitlines()) for label in labels]
            plot.legend(handles, wrapped, loc="upper left", bbox_to_anchor=(1.01, 1))
        _fit_margins(figure, plot, title)
        png = io.BytesIO()
        figure.savefig(png, format="png", metadata={"Software": None})
        return png.getvalue()


def _fit_margins(figure: Figure, plot: Axes, title: str) -> None:
    """Matplotlib's own layouts draw everything twice, which doubles a report's time."""
    renderer = FigureCanvasAgg(figure).get_renderer()  # type: ignore[no-untyped-call]

    def inches(artists: Sequence[Any], side: str) -> float:
        return max((getattr(artist.get_window_extent(renderer), side) / figure.dpi for artist in artists), default=0.0)

    legend = plot.get_legend()
    left = inches(plot.get_yticklabels(), "width") + (0.45 if plot.get_ylabel() else 0.25)
    right = inches([legend], "width") + 0.25 if legend else 0.6
    bottom = inches(plot.get_xticklabels(), "height") + 0.42
    top = 0.22 + 0.19 * len(title.splitlines())
    width, height = figure.get_size_inches()
    figure.subplots_adjust(min(left / width, 0.4), bottom / height, max(1 - right / width, 0.6), 1 - top / height)


def _text(text: str, limit: int = 64) -> str:
    return abbreviated(wording.printable(text), limit)


def _entry(label: str) -> str | None:
    """For the legend, which would pass over a label that starts with an underscore."""
    return f" {_text(label)}" if label else None


def _height(chart: Chart) -> float:
    if not isinstance(chart, Bars):
        return 4.8
    bars = len(chart.names) * (1.6 if chart.stacked else len(chart.parts) + 0.6)
    return max(1.6 + 0.22 * bars, 1.4 + 0.25 * (len(chart.parts) + len(chart.marks)))


def _number(value: float, _: object = None) -> str:
    return f"{value:,.0f}" if value >= 1000 else np.format_float_positional(value, 4, fractional=False, trim="-")


def _named_ticks(axis: Any, names: Sequence[str], slant: bool = False) -> None:
    places = range(0, len(names), math.ceil(len(names) / _MOST_TICKS))
    shown = [_text(names[place], 32) for place in places]
    crowded = slant and len(shown) * max(map(len, shown)) > 60
    axis.set_ticks(places, shown, **({"rotation": 30, "ha": "right"} if crowded else {}))


def _log_ticks(axis: Any, values: Sequence[float]) -> None:
    decades = math.log10(max(values) / min(values))
    steps = (1,) if decades > 2.5 else (1, 2, 5) if decades > 0.7 else range(1, 10)
    axis.set_major_locator(ticker.LogLocator(subs=list(steps)))
    axis.set_major_formatter(_number)
    axis.set_minor_locator(ticker.NullLocator())


def _roof(plot: Axes, roof: Series) -> None:
    plot.plot(roof.x, roof.y, **_LIMIT)
    is_flat = roof.y[0] == roof.y[-1]
    at = (roof.x[-1], roof.y[-1]) if is_flat else (math.sqrt(math.prod(roof.x)), math.sqrt(math.prod(roof.y)))
    plot.annotate(_text(roof.label), at, (-3, 3), textcoords="offset points", ha="right", size=8, color=_LIMIT["color"])


def _lines(plot: Axes, chart: Lines) -> None:
    colours, markers = itertools.cycle(_COLOURS), itertools.cycle("os^Dv")
    for series in chart.series:
        if series.kind == "roof":
            _roof(plot, series)
            continue
        style: dict[str, Any] = {"limit": _LIMIT, "vendor": _VENDOR}.get(series.kind) or {"color": next(colours)}
        if series.kind == "dots":
            style = style | {"linestyle": "", "marker": next(markers), "alpha": 0.8}
        elif series.kind != "limit" and series.label != "vendor" and len(series.x) <= _MOST_MARKERS:
            style = style | {"marker": next(markers), "markersize": 4}
        plot.plot(series.x, series.y, label=_entry(series.label), **style)
    xs = [x for series in chart.series for x in series.x]
    if chart.x_names:
        _named_ticks(plot.xaxis, chart.x_names, slant=True)
    elif chart.x_is_size:
        plot.set_xscale("log", base=2)
        if max(xs) < 4 * min(xs):
            plot.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
        plot.xaxis.set_major_formatter(lambda size, _: format_count(round(size)))
        plot.xaxis.set_minor_locator(ticker.NullLocator())
    else:
        plot.set_xscale("log")
        _log_ticks(plot.xaxis, xs)
    ys = [y for series in chart.series for y in series.y if y > 0] or [1]
    if chart.log_y:
        plot.set_yscale("log")
        _log_ticks(plot.yaxis, ys)
    else:
        plot.set_ylim(0, 1.06 * max(ys))
        plot.yaxis.set_major_formatter(_number)
    plot.set(xlabel=_text(chart.x_label), ylabel=chart.y_label)
    plot.grid()


def _bars(plot: Axes, chart: Bars) -> None:
    places, starts = np.arange(len(chart.names)), np.zeros(len(chart.names))
    thickness = 0.62 if chart.stacked else 0.8 / len(chart.parts)
    ends: dict[float, float] = {}
    for index, ((label, values), colour) in enumerate(zip(chart.parts.items(), itertools.cycle(_COLOURS))):
        heights = places + (0 if chart.stacked else (index + 0.5) * thickness - 0.4)
        plot.barh(heights, values, thickness, starts, color=colour, label=_entry(label))
        ends |= {height: end for height, end in zip(heights, starts + values, strict=True) if not math.isnan(end)}
        if chart.stacked:
            starts = starts + values
    longest = max([*ends.values(), *chart.marks.values()])
    for height, end in ends.items():
        # A figure moves past a line that would cross it.
        past = max([end, *(mark for mark in chart.marks.values() if mark < end + 0.1 * longest)])
        plot.text(past + 0.01 * longest, height, wording.figure(end), va="center", size=8)
    for label, value in chart.marks.items():
        plot.axvline(value, label=label, **(_VENDOR if label == "vendor" else _LIMIT))
    names = [_text(name, 32) + (" (vendor)" if name in chart.vendors else "") for name in chart.names]
    plot.set_yticks(places, names)
    plot.set(xlim=(0, 1.1 * longest or 1), ylim=(len(names) - 0.5, -0.5))
    plot.set_xlabel(f"{_QUANTITIES[chart.unit]} ({chart.unit})")
    plot.xaxis.set_major_formatter(_number)
    plot.grid(axis="x")


def _heat_map(figure: Figure, plot: Axes, chart: HeatMap) -> None:
    ms = np.array(chart.ms)
    image = plot.imshow(ms, cmap="viridis_r", origin="lower", aspect="auto")
    marks = "".join(f"\n{name}: {wording.figure(value)} ms" for name, value in chart.marks.items())
    figure.colorbar(image, label=f"time (ms){marks}", format=ticker.FuncFormatter(_number))
    _named_ticks(plot.xaxis, chart.x_names, slant=True)
    _named_ticks(plot.yaxis, chart.y_names)
    plot.set(xlabel=_text(chart.x_label), ylabel=_text(chart.y_label))
    if ms.size > _MOST_LABELLED_CELLS or len(chart.x_names) > 12:
        return
    for down, across in np.argwhere(np.isfinite(ms)):
        value = ms[down, across]
        colour = "white" if value > (np.nanmin(ms) + np.nanmax(ms)) / 2 else "black"
        weight = "bold" if value == np.nanmin(ms) else "normal"
        plot.text(across, down, wording.figure(value), ha="center", va="center", color=colour, weight=weight, size=8)
