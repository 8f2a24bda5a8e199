"""The report as one HTML page that needs no other file, and each of its plots as a PNG."""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from runner.analysis import wording
from runner.analysis.plots.gallery import MOST_PLOTS, Plot
from runner.analysis.report.contents import Report
from runner.spec.errors import ConfigError

PAGE = "index.html"
_OWN_PLOT = re.compile(r"plot-\d\d-[a-z0-9_-]*\.png")


def write_page(report: Report, plots: Sequence[Plot], folder: Path) -> int:
    """Returns the number of plots. An earlier report in the folder is replaced."""
    notes = [f"Only the first {MOST_PLOTS} plots are shown; filters choose others."] * (len(plots) > MOST_PLOTS)
    plots = plots[:MOST_PLOTS]
    sections: dict[tuple[str, str | None], list[Plot]] = {}
    for plot in plots:
        sections.setdefault((plot.device, plot.family), []).append(plot)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    html = templates.get_template("page.html.in").render(report=report, plots=sections, notes=[*report.notes, *notes])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for stale in folder.iterdir():
            if _OWN_PLOT.fullmatch(stale.name):
                stale.unlink()
        for number, plot in enumerate(plots, 1):
            slug = "-".join(re.findall(r"[a-z0-9_]+", plot.title.partition(" (")[0].lower()))[:80]
            (folder / f"plot-{number:02}-{slug}.png").write_bytes(plot.png())
        (folder / PAGE).write_text(html, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"cannot write the report to {folder}: {error.strerror}; --out names another") from None
    return len(plots)
