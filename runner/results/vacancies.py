"""Which files have room for more rows. Each has a ticket, and only the writer that removes it may replace the file.

Removing a file succeeds once, even on a network's file system whose locks do not hold. A ticket bears its file's stamp,
so a copy is never added to: two that had grown apart under one name could not be brought together again.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from runner.results.folder import stamp

_TICKETS = ".vacancies"


def offer(file: Path) -> None:
    # Without a ticket, later rows only go to another file.
    with suppress(OSError):
        (tickets := file.with_name(_TICKETS)).mkdir(exist_ok=True)
        (tickets / f"{file.name}@{stamp(file.stat())}").touch()


def claims(folder: Path, preferred: Path | None) -> Iterator[Path]:
    """Each file is the caller's alone, until it offers it again."""
    tickets = [(folder / each.name.partition("@")[0], each) for each in (folder / _TICKETS).glob("*@*")]
    for file, ticket in sorted(tickets, key=lambda each: (each[0] == preferred, each[0]), reverse=True):
        try:
            ticket.unlink()
            is_as_offered = ticket.name == f"{file.name}@{stamp(file.stat())}"
        except OSError:
            continue
        if is_as_offered:
            yield file
