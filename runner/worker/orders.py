"""What a worker is told besides its jobs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Open:
    """Comes first, and after each Rest. The answer is the Device as it now is. `folder` is the one to work in."""

    backend: str
    index: int
    folder: str


@dataclass(frozen=True)
class Rest:
    """Free all that the jobs so far have left. The answer is the same."""
