"""Printing. Whatever a user or a compiler wrote is shown as text, never taken for markup or an escape code."""

import re
from collections.abc import Collection, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

out = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
err = Console(highlight=False, markup=False, emoji=False, soft_wrap=True, stderr=True)


def text(content: str, style: str = "") -> Text:
    safe = _CONTROL.sub("?", content)
    return Text(safe.encode(out.encoding, errors="replace").decode(out.encoding), style)


def note(content: str) -> None:
    err.print(text("note: ", "yellow") + text(content))


def error(content: str) -> None:
    err.print(text("error: ", "bold red") + text(content))


def print_table(rows: Sequence[Sequence[str | Text]], right: Collection[int] = (), indent: str = "") -> None:
    """Aligned columns, and lines left whole however narrow the terminal is."""
    cells = [[cell if isinstance(cell, Text) else text(cell) for cell in row] for row in rows]
    widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*cells, strict=True)]
    for row in cells:
        line = text(indent)
        for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
            gap = " " * (width - cell_len(cell.plain))
            line += Text(gap) + cell + "  " if index in right else cell + gap + "  "
        line.rstrip()
        out.print(line)
