"""Finds the rows of one sweep that other processes store, in whichever files they put them."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from runner.results import schema, store
from runner.results.folder import stamps_in
from runner.results.row import Row
from runner.spec.errors import ConfigError

_ALL_BUT_IDS = set(schema.SCHEMA.names) - {"run_id", "sweep_id"}


def _of_sweep(table: pa.Table, sweep_id: str) -> pa.Table:
    return table.filter(pc.field("sweep_id") == sweep_id)


def run_ids_of(folder: Path, sweep_id: str) -> set[str]:
    return set(_of_sweep(store.read(folder, lambda _: None, _ALL_BUT_IDS), sweep_id)["run_id"].to_pylist())


class NewRows:
    """Those that are stored after this is made."""

    def __init__(self, folder: Path, sweep_id: str) -> None:
        self._folder, self._sweep_id = folder, sweep_id
        self._read = dict(stamps_in(folder))
        self.taken: set[str] = set()

    def take(self) -> Iterator[Row]:
        for file, stamped in stamps_in(self._folder):
            if self._read.get(file) == stamped:
                continue
            try:
                table = _of_sweep(store.read_file(file), self._sweep_id)
            except ConfigError:
                # On NFS, a file that another host replaces goes stale under its reader.
                continue
            self._read[file] = stamped
            for place, run_id in enumerate(table["run_id"].to_pylist()):
                if run_id not in self.taken:
                    self.taken.add(run_id)
                    yield from store.rows_of(table.slice(place, 1))
