"""Markdown, CSV and JSON. What a user or a compiler wrote stays text in each: no markup, no formulas."""

import io
import re
from collections.abc import Iterable

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from runner.analysis.tables.table import Table
from runner.analysis.wording import printable
from runner.results.schema import SCHEMA

# Nothing in this is markup, a link or a mention; an underscore within a word is none either.
_PLAIN = re.compile(r"(?!.*www\.)(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|[ .,;%±/+()=-]|:(?= ))*", re.IGNORECASE)
_BLOCK_START = re.compile(r"[-+=](\s|$|[-+=])|\d+[.)](\s|$)")
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_LISTS = [column.name for column in SCHEMA if pa.types.is_list(column.type)]


def markdown_text(text: str) -> str:
    """One line; anything that a renderer might act on goes in a code span."""
    line = " ".join(printable(text).split())
    if _PLAIN.fullmatch(line) and (line == "-" or not _BLOCK_START.match(line)):
        return line
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def markdown_table(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(markdown_text(cell).replace("|", "\\|") for cell in cells) + " |"

    rule = "|" + "".join("--:|" if index in table.numeric else "---|" for index in range(len(table.header)))
    parts = [
        table.title and f"### {markdown_text(table.title)}",
        "\n".join([line(table.header), rule, *map(line, table.cells)]),
        f"... and {table.hidden:,} more rows" if table.hidden else "",
    ]
    return "\n\n".join(filter(None, parts))


def markdown(summary: str, tables: Iterable[Table], notes: Iterable[str] = ()) -> str:
    parts = [markdown_text(summary), *map(markdown_table, tables), *map(markdown_text, notes)]
    return "\n\n".join(parts) + "\n"


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.drop(columns=["steps", "lines", "stalls", "samples_ms", "config"], errors="ignore")


def _inert(text: str) -> str:
    """A spreadsheet shows what follows an apostrophe instead of computing it."""
    return "'" * bool(_FORMULA.match(text)) + printable(text)


def to_csv(frame: pd.DataFrame) -> str:
    flat = _flat(frame)
    for column in flat.columns.intersection(_LISTS):
        flat[column] = flat[column].map(lambda items: "\n".join(map(str, items)), na_action="ignore")
    texts = [name for name in flat if pd.api.types.infer_dtype(flat[name]) == "string"]
    for name in texts:
        flat[name] = flat[name].map({text: _inert(text) for text in flat[name].dropna().unique()})
    # Several times as fast as pandas' own writer.
    written = io.BytesIO()
    pyarrow.csv.write_csv(pa.Table.from_pandas(flat, preserve_index=False), written)
    return written.getvalue().decode()


def to_json(frame: pd.DataFrame) -> str:
    return _flat(frame).to_json(orient="records", date_format="iso", date_unit="us", double_precision=15) + "\n"
