"""Printing. Whatever a user or a compiler wrote is shown as text, never taken for markup or an escape code."""

import sys
from collections.abc import Collection, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Span, Text

from runner.analysis.tables.table import Table
from runner.analysis.wording import printable

_STATUS_STYLES = {"ok": "green", "unverified": "yellow", "skipped": "dim"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with code 1, which here means that a kernel failed."""
        self.quiet = True
        raise BrokenPipeError


out = _Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
err = _Console(highlight=False, markup=False, emoji=False, soft_wrap=True, stderr=True)


def status_style(status: str) -> str:
    return _STATUS_STYLES.get(status, "bold red")


def text(content: str, style: str = "") -> Text:
    return Text(_showable(content), style)


def _showable(content: str) -> str:
    if content.isascii() and content.isprintable():
        return content
    return printable(content).encode(out.encoding, errors="replace").decode(out.encoding)


def _line(content: str) -> str:
    return _showable(" ".join(content.split("\n")))


def note(content: str) -> None:
    err.print(text("note: ", "yellow") + text(content))


def error(content: str) -> None:
    err.print(text("error: ", "bold red") + text(content))


def write_document(content: str) -> None:
    """For a program to read: UTF-8, with nothing wrapped or styled."""
    sys.stdout.flush()
    sys.stdout.buffer.write(content.encode())
    sys.stdout.buffer.flush()


def print_table(rows: Sequence[Sequence[str | Text]], right: Collection[int] = (), indent: str = "") -> None:
    """Aligned columns, and lines left whole however narrow the terminal is."""
    cells = [
        [(cell.plain, cell.style) if isinstance(cell, Text) else (_line(cell), "") for cell in row] for row in rows
    ]
    widths = [max(cell_len(plain) for plain, _ in column) for column in zip(*cells, strict=True)]
    for row in cells:
        line, spans = indent, []
        for index, ((plain, style), width) in enumerate(zip(row, widths, strict=True)):
            gap = " " * (width - cell_len(plain))
            start = len(line) + (len(gap) if index in right else 0)
            line += f"{gap}{plain}  " if index in right else f"{plain}{gap}  "
            if style and plain:
                spans.append(Span(start, start + len(plain), style))
        out.print(Text(line.rstrip(), spans=spans))


def show(table: Table) -> None:
    out.print()
    if table.title:
        out.print(text(table.title, "bold"))
    rows = [
        [
            text(cell, status_style(cell)) if name == "status" else cell
            for name, cell in zip(table.header, row, strict=True)
        ]
        for row in table.cells
    ]
    print_table([[text(name, "bold") for name in table.header], *rows], right=table.numeric)
    if table.hidden:
        out.print(f"... and {table.hidden:,} more rows, which pandas.read_parquet shows")
