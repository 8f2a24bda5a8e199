"""The report as one HTML page that needs no other file, and each of its plots as a PNG."""

import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from runner.analysis import wording
from runner.analysis.plots.gallery import MOST_PLOTS, Plot
from runner.analysis.report.contents import Report
from runner.spec.errors import ConfigError

PAGE = "index.html"
# How every release's page starts.
_OWN_PAGE = re.compile(rb"<!doctype html>.{,300}img-src data:;.{,60}<title>Kernel report</title>", re.DOTALL)


def write_page(report: Report, plots: Sequence[Plot], folder: Path) -> int:
    """Returns the number of plots. An earlier report in the folder is replaced, and no other file."""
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
    files = {folder / PAGE: html.encode()}
    for number, plot in enumerate(plots, 1):
        slug = "-".join(re.findall(r"[a-z0-9_]+", plot.title.partition(" (")[0].lower()))[:80]
        files[folder / f"plot-{number:02}-{slug}.png"] = plot.png()
    try:
        earlier = _earlier_report(folder)
        if foreign := [path for path in files if os.path.lexists(path) and path not in earlier]:
            raise ConfigError(f"{foreign[0]} is not from a report, and is left as it is; --out names another folder")
        folder.mkdir(parents=True, exist_ok=True)
        for path in earlier:
            path.unlink(missing_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
    except OSError as error:
        raise ConfigError(f"cannot write the report to {folder}: {error.strerror}; --out names another") from None
    return len(plots)


def _earlier_report(folder: Path) -> list[Path]:
    """Its files. A page embeds its plots, so a PNG is the report's own only if the page has the same bytes."""
    page = folder / PAGE
    if not (page.is_file() and _OWN_PAGE.match(html := page.read_bytes())):
        return []
    plots = (path for path in folder.glob("plot-*.png") if path.is_file())
    return [*(path for path in plots if b'base64,%s"' % base64.b64encode(path.read_bytes()) in html), page]
