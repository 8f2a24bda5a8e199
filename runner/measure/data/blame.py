"""Turns what the user's Python raises into a point's failure, at the user's own line."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runner.measure.data.reads import is_installed
from runner.measure.libraries.failures import as_a_skip
from runner.spec.errors import Invalid, PointFailure

_MOST_LINES = 40


@contextmanager
def blamed_on(culprit: object) -> Iterator[None]:
    try:
        yield
    except (MemoryError, PointFailure):
        raise
    except (Exception, SystemExit) as error:
        raise as_a_skip(error) or Invalid(_described(culprit, error)) from None


def _described(culprit: object, error: BaseException) -> str:
    """A library's frames are left out: PyTorch and Triton add dozens."""
    described = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = described
    place = ""
    while link:
        link.stack[:] = [
            each for each in link.stack if not (is_installed(each.filename) or each.filename[:7] == "<frozen")
        ]
        if link.stack:
            place = f" (at {Path(link.stack[-1].filename).name}:{link.stack[-1].lineno})"
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    summary = str(error).strip().partition("\n")[0]
    lines = "".join(described.format()).rstrip().splitlines()
    shown = lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES // 2], "...", *lines[-_MOST_LINES // 2 :]]
    return "\n".join([f"{culprit} raised {type(error).__name__}: {summary}{place}", *shown])
