"""What a sweep tells whoever runs it."""

from dataclasses import dataclass

from runner.results.row import Row
from runner.spec.device import Device


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Started:
    device: Device
    point_count: int


@dataclass(frozen=True)
class Stored:
    """The row is on disk."""

    row: Row


Event = Notice | Started | Stored
