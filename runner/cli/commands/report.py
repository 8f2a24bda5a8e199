"""`report`: tables of stored rows, and a page with plots."""

import os
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from runner.analysis import selection
from runner.analysis.plots.gallery import gallery
from runner.analysis.report.contents import Report, build_report
from runner.analysis.report.page import PAGE, write_page
from runner.analysis.tables import formats
from runner.analysis.wording import counted
from runner.cli import terminal
from runner.cli.parser import Parser
from runner.files.paths import typed_path, with_relative_paths
from runner.results import store
from runner.results.folder import COLUMNS_FILE, declare_those_of_files, out_of_sight
from runner.spec.errors import ConfigError


def _parser() -> Parser:
    parser = Parser(
        prog="python -m runner report",
        usage="%(prog)s [PATH] [column=value ...] [options]",
        description="Shows the latest sweep in PATH (default: outputs), or the points that filters select.",
        epilog="example: python -m runner report family=sum size=1M,128M dtype=f32 --format markdown",
    )
    parser.add_argument("words", nargs="*", help="a results folder or file, and filters on its columns")
    parser.add_argument("--all", action="store_true", help="every sweep, not only the latest")
    parser.add_argument("--format", choices=["text", "markdown", "csv", "json"], default="text")
    about = "for the page (default: %(default)s)"
    parser.add_argument("--out", type=typed_path, default="outputs/_reports", metavar="DIR", help=about)
    parser.add_argument("--no-page", action="store_true", help="only print")
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    paths = [word for word in options.words if "=" not in word or os.path.lexists(word)]
    filters = [word for word in options.words if word not in paths]
    if len(paths) > 1:
        raise ConfigError(f"report takes one path, and filters of the form column=value, but got {' and '.join(paths)}")
    path = typed_path(paths[0] if paths else "outputs")
    as_data = options.format in ("csv", "json")
    unused = "samples_ms", "config", *(() if as_data else ("command",))
    stored = store.read(path, lambda damage: terminal.note(store.left_out(damage)), unused)
    if not len(stored):
        raise ConfigError(f"there are no results at {path}")
    if (path / COLUMNS_FILE).is_file():
        # Only for pandas' sake, so a folder that cannot be written to is no error.
        with suppress(OSError):
            declare_those_of_files(path)
    chosen = selection.filtered(stored, filters) if filters or options.all else selection.latest_sweep(stored)
    frame = selection.with_baselines(selection.latest_of_each(chosen, "tag"), stored)
    labelled = selection.with_labels(frame)
    if options.no_page:
        _print(build_report(labelled), frame, options.format)
        return 0
    if (folder := out_of_sight(options.out)) != options.out:
        reason = (
            "pandas takes every file in a results folder for Parquet, unless its path has a name that starts with _"
        )
        terminal.note(with_relative_paths(f"the page goes to {folder}, not {options.out}: {reason}"))
    with gallery(labelled) as plots:
        report = build_report(labelled)
        try:
            _print(report, frame, options.format)
        except BrokenPipeError:
            write_page(report, plots, folder)
            raise
        count = write_page(report, plots, folder)
    console = terminal.out if options.format == "text" else terminal.err
    console.print(terminal.text(with_relative_paths(f"\nwrote {folder / PAGE}, with {counted(count, 'plot')}")))
    return 0


def _print(report: Report, frame: pd.DataFrame, form: str) -> None:
    if form == "text":
        terminal.out.print(terminal.text(report.summary))
        for table in report.tables:
            terminal.show(table)
        for note in report.notes:
            terminal.out.print(terminal.text(f"\n{note}"))
    elif form == "markdown":
        terminal.write_document(formats.markdown(report.summary, report.tables, report.notes))
    else:
        terminal.write_document(formats.to_csv(frame) if form == "csv" else formats.to_json(frame))
