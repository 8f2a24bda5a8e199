"""The report as one HTML page that needs no other file, and each of its plots as a PNG."""

import base64
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pandas as pd

from runner.analysis import plots, wording
from runner.analysis.charts import Chart
from runner.analysis.drawing import draw
from runner.analysis.report import Report
from runner.spec.errors import ConfigError

PAGE = "index.html"
_MOST_PLOTS = 48
_OWN_PLOT = re.compile(r"plot-\d\d-[a-z0-9_-]*\.png")


@dataclass(frozen=True)
class _Plot:
    title: str
    png: bytes

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


def _charts(frame: pd.DataFrame) -> Iterator[tuple[str, str | None, Chart]]:
    """Each with its device, and its family unless it spans several."""
    for device, rows in frame[frame.time_ms > 0].groupby("device"):
        yield from ((str(device), None, chart) for chart in plots.device_charts(rows))
        for family, own in rows.groupby("family"):
            yield from ((str(device), str(family), chart) for chart in plots.family_charts(own))


def write_page(report: Report, frame: pd.DataFrame, folder: Path) -> int:
    """Returns the number of plots. An earlier report in the folder is replaced."""
    charts = list(itertools.islice(_charts(frame), _MOST_PLOTS + 1))
    drawn: dict[tuple[str, str | None], list[_Plot]] = {}
    for device, family, chart in charts[:_MOST_PLOTS]:
        drawn.setdefault((device, family), []).append(_Plot(chart.title, draw(chart, device)))
    notes = [f"Only the first {_MOST_PLOTS} plots are drawn; filters choose others."] * (len(charts) > _MOST_PLOTS)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    html = templates.get_template("page.html.in").render(report=report, plots=drawn, notes=[*report.notes, *notes])
    every_plot = list(itertools.chain(*drawn.values()))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for stale in folder.iterdir():
            if _OWN_PLOT.fullmatch(stale.name):
                stale.unlink()
        for number, plot in enumerate(every_plot, 1):
            slug = "-".join(re.findall(r"[a-z0-9_]+", plot.title.partition(" (")[0].lower()))[:80]
            (folder / f"plot-{number:02}-{slug}.png").write_bytes(plot.png)
        (folder / PAGE).write_text(html, encoding="utf-8")
    except OSError as error:
        raise ConfigError(
            f"cannot write the report to {folder}: {error.strerror}; --out names another folder"
        ) from None
    return len(every_plot)
