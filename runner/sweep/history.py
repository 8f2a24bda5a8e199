"""The stored rows that resume=true need not measure again."""

from pathlib import Path

import pyarrow.compute as pc

from runner.results import store
from runner.results.row import Row
from runner.spec.errors import FAILED, Status


class History:
    def __init__(self, folder: Path, source_hashes: list[str], on_damage: store.OnDamage) -> None:
        self._latest: dict[tuple[str, str], tuple[str, int]] = {}
        if not folder.is_dir():
            return
        verdicts = [status.value for status in (Status.OK, *FAILED)]
        relevant = pc.field("source_hash").isin(source_hashes) & pc.field("status").isin(verdicts)
        self._table = store.read(folder, on_damage).filter(relevant).sort_by("timestamp")
        columns = (self._table[name].to_pylist() for name in ("point_id", "source_hash", "status"))
        for index, (point_id, source_hash, status) in enumerate(zip(*columns, strict=True)):
            self._latest[point_id, source_hash] = status, index

    def ok_row(self, point_id: str, source_hash: str) -> Row | None:
        """A point that passed once and has failed since is not done."""
        status, index = self._latest.get((point_id, source_hash), (None, 0))
        return store.rows_of(self._table.slice(index, 1))[0] if status == Status.OK else None
