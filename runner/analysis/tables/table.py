"""A table's content, apart from how it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    """`numeric` are the columns to align right; `hidden` counts the rows that were left out."""

    title: str
    header: list[str]
    cells: list[list[str]]
    numeric: Sequence[int] = field(default_factory=list)
    hidden: int = 0
