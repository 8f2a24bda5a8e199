"""`compare A B`: a regression gate."""

import argparse
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from runner.analysis.comparison import Threshold, compare
from runner.analysis.selection import without_latest_of
from runner.analysis.tables import formats
from runner.cli import terminal
from runner.cli.parser import Parser
from runner.files.paths import typed_path
from runner.results import store
from runner.results.folder import COLUMNS_FILE
from runner.spec.errors import ConfigError, abbreviated

_UNUSED = ("config", "command")
_SHORTEST_ID = 4


def _amount(text: str) -> float:
    try:
        amount = float(text.removesuffix("%").removesuffix("us"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of 0 or more")
    return amount


def _parser() -> Parser:
    parser = Parser(
        prog="python -m runner compare",
        description="Pairs the latest rows of A and B. Exits 1 if a point is clearly slower in B, or is no longer ok.",
    )
    add, usual = parser.add_argument, Threshold()
    add("before", metavar="A", help="a results file or folder, a tag, a sweep id or a kernel's name")
    add("after", metavar="B", help="the same, for the newer run")
    add("--threshold", type=_amount, default=100 * usual.share, metavar="PERCENT", help="default: %(default)g")
    add(
        "--min-us", type=_amount, default=usual.microseconds, metavar="US", help="in microseconds; default: %(default)g"
    )
    drift = "what each timed step may differ by between identical runs; default: %(default)g"
    add("--drift-us", type=_amount, default=usual.drift_us, metavar="US", help=drift)
    add("--results", default="outputs", metavar="DIR", help="where tags and ids are looked up (default: outputs)")
    add("--format", choices=["text", "markdown"], default="text")
    return parser


def _refuse(damage: str) -> NoReturn:
    raise ConfigError(f"{damage}; it may hold a regression, so nothing was compared")


def _side(name: str, results: Path) -> pa.Table:
    """A tag wins over a folder of that name that holds no results, such as a source folder."""
    if os.path.lexists(path := typed_path(name)) and len(table := store.read(path, _refuse, _UNUSED)):
        return table
    stored = store.read(results, _refuse, _UNUSED) if results.exists() else None
    if stored is not None:
        if len(tagged := stored.filter(pc.field("tag") == name)):
            return tagged
        if len(own := stored.filter(pc.field("kernel") == name.removeprefix("kernel="))):
            return own
        swept = stored.filter(pc.starts_with(pc.field("sweep_id"), name))
        if len(name) >= _SHORTEST_ID and len(swept):
            if len(ids := pc.unique(swept["sweep_id"]).to_pylist()) > 1:
                raise ConfigError(f"'{name}' starts several sweep ids: {', '.join(ids)}")
            return swept
    tags = ", ".join(pc.unique(stored["tag"]).drop_null().to_pylist()) if stored is not None else ""
    hint = f", whose tags are {abbreviated(tags, 200)}" if tags else ""
    raise ConfigError(
        f"'{abbreviated(name)}' is no file or folder of results, and no tag, sweep id or kernel in {results}{hint}"
    )


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    before, after = (_side(name, typed_path(options.results)) for name in (options.before, options.after))
    if (file := typed_path(options.before)).is_file() and file.with_name(COLUMNS_FILE).exists():
        before = without_latest_of(after, before)
    comparison = compare(before, after, Threshold(options.threshold / 100, options.min_us, options.drift_us))
    summary = comparison.summary if comparison.pairs else "Nothing was compared"
    if options.format == "markdown":
        terminal.write_document(formats.markdown(summary, comparison.tables))
    else:
        for table in comparison.tables:
            terminal.show(table)
        terminal.out.print(terminal.text(f"\n{summary}", "bold"))
    if not comparison.pairs:
        raise ConfigError(
            "no point is in both A and B: a pair has the same kernel, defined_in, keys and GPU model. "
            "Two kernels of one family are paired by their problems, if each side has only one of them"
        )
    return int(comparison.has_regression)
