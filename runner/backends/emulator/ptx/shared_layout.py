"""Where a kernel's shared variables lie: each in a slot of its own, so that no stray index reaches another."""

from runner.backends.emulator.ptx.declarations import Untranslated, Variable, readable

# As in kernel.h.
_SLOT_BYTES = 1 << 18
_MOST_VARIABLES = 255
_MARGIN = 1 << 14
_LEAST_MATRIX_BYTES = 128
_SWIZZLE_BYTES = 1024


class SharedLayout:
    def __init__(self) -> None:
        self._slots: dict[tuple[str, Variable], int] = {}

    def slot_of(self, owner: str, variable: Variable) -> int:
        if len(self._slots) == _MOST_VARIABLES:
            raise Untranslated(f"room for over {_MOST_VARIABLES} shared variables")
        return self._slots.setdefault((owner, variable), len(self._slots) + 1) if variable.nbytes else 0

    def slots(self, is_described: bool) -> list[tuple[str, int, int]]:
        """The name, the address and the bytes of each.

        A matrix descriptor keeps only the offset within a slot, so where there are such, no two matrices share one.
        """
        static, offset = [], _MARGIN
        for (_, variable), slot in self._slots.items():
            is_apart = is_described and variable.nbytes >= _LEAST_MATRIX_BYTES
            start = offset if is_apart or not is_described else _MARGIN - _SWIZZLE_BYTES
            static.append((f"shared {readable(variable.name)}", slot * _SLOT_BYTES + start, variable.nbytes))
            offset += is_apart * -(-variable.nbytes // _SWIZZLE_BYTES) * _SWIZZLE_BYTES
        return [("dynamic shared memory", offset, 0), *static]
