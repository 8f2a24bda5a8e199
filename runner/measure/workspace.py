"""Keeps arrays and device memory from one point to the next, for as long as points share them."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


class Workspace:
    """Holds only what the current point names, so it never outgrows the memory that one point needs."""

    def __init__(self) -> None:
        self._held: dict[Hashable, dict[Hashable, Any]] = {}

    def retain(self, owners: Iterable[Hashable]) -> None:
        """Frees all else, before the point allocates anything."""
        self._held = {owner: self._held.get(owner, {}) for owner in owners}

    def get(self, owner: Hashable, label: Hashable, make: Callable[[], T]) -> T:
        held = self._held[owner]
        if label not in held:
            held[label] = make()
        value: T = held[label]
        return value
