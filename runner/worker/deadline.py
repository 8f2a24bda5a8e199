"""How a worker lets its handle enforce the timeout."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Deadline:
    """The worker is to be stopped unless it sends something else within `seconds`. None lifts it."""

    seconds: float | None
