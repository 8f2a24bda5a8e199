"""The stored rows that resume=true need not measure again."""

from pathlib import Path

from runner.results.row import Row, point_id
from runner.spec.device import Device
from runner.spec.errors import FAILED, Status
from runner.spec.plan import Plan
from runner.spec.points import Request
from runner.sweep import provenance
from runner.sweep.events import Notice
from runner.sweep.identity import point_columns


class History:
    """Empty unless a point asks to resume. `notices` name the files that could not be read."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.notices: list[Notice] = []
        self._source_hashes: dict[str, str] = {}
        self._latest: dict[tuple[str, str], tuple[str, int]] = {}
        folder = Path(request.points[0].output)
        if any(point.resume for point in request.points) and folder.is_dir():
            self._read(folder)

    def _read(self, folder: Path) -> None:
        import pyarrow.compute as pc

        from runner.results import store

        self._source_hashes = {name: provenance.source_hash(kernel) for name, kernel in self._request.kernels.items()}
        verdicts = [status.value for status in (Status.OK, *FAILED)]
        relevant = pc.field("source_hash").isin(list(self._source_hashes.values())) & pc.field("status").isin(verdicts)
        stored = store.read(folder, lambda damage: self.notices.append(Notice(damage)))
        self._table = stored.filter(relevant).sort_by("timestamp")
        columns = (self._table[name].to_pylist() for name in ("point_id", "source_hash", "status"))
        for index, (point, source_hash, status) in enumerate(zip(*columns, strict=True)):
            self._latest[point, source_hash] = status, index

    def ok_row(self, plan: Plan, device: Device) -> Row | None:
        """A point that passed once and has failed since is not done."""
        if not (plan.settings.resume and self._latest):
            return None
        kernel = self._request.kernels[plan.settings.kernel]
        point = point_id(point_columns(kernel, plan.settings, device, plan))
        status, index = self._latest.get((point, self._source_hashes[kernel.name]), (None, 0))
        return self._table.slice(index, 1).to_pylist()[0] if status == Status.OK else None
