"""The stored rows that need not be measured again: with resume=true, or by a Slurm task that was requeued."""

import uuid
from functools import cache, cached_property
from pathlib import Path

from runner.files.digests import digest
from runner.results.row import Row, point_id
from runner.results.warnings import WarningKind, warning_about
from runner.spec.errors import FAILED, Status
from runner.spec.hardware.device import Device
from runner.spec.plan import Plan
from runner.spec.points import Request
from runner.spec.settings import Settings
from runner.sweep.events import Notice
from runner.sweep.provenance import Dependencies, build_hash, point_columns
from runner.toolchain.nvcc import fingerprint_of


class History:
    """`notices` name the files that could not be read."""

    def __init__(self, request: Request, sweep_id: str = "") -> None:
        self._request, self._sweep_id = request, sweep_id
        self.notices: list[Notice] = []
        self._dependencies = {variant: Dependencies(kernel) for variant, kernel in request.kernels.items()}
        self._fingerprint = cache(lambda build, target: "" if build.is_empty else fingerprint_of(build, target))
        # Each point's places in the table, the newest first.
        self._places: dict[str, list[int]] = {}
        folder = Path(request.points[0].output)
        if any(point.resume for point in request.points) and folder.is_dir():
            self._read(folder)

    def run_id(self, point: Settings) -> str:
        """In a task it is the same at each start, on whichever GPU."""
        if not self._request.is_task:
            return uuid.uuid4().hex[:16]
        return digest([self._sweep_id, repr(point)])[:16]

    def is_stored_already(self, point: Settings) -> bool:
        return self._request.is_task and self.run_id(point) in self._own_runs

    @cached_property
    def _own_runs(self) -> set[str]:
        from runner.results.store import run_ids_of

        return run_ids_of(Path(self._request.points[0].output), self._sweep_id)

    def _read(self, folder: Path) -> None:
        import pyarrow.compute as pc

        from runner.results import store

        verdicts = [status.value for status in (Status.OK, *FAILED)]
        names = [kernel.name for kernel in self._request.kernels.values()]
        relevant = pc.field("kernel").isin(names) & pc.field("status").isin(verdicts)
        stored = store.read(folder, lambda damage: self.notices.append(Notice(store.left_out(damage))))
        self._table = stored.filter(relevant & pc.field("depends_on").is_valid()).sort_by([("timestamp", "descending")])
        for place, point in enumerate(self._table["point_id"].to_pylist()):
            self._places.setdefault(point, []).append(place)

    def ok_row(self, plan: Plan, device: Device) -> Row | None:
        """A point that passed once and has failed since is not done."""
        settings = plan.settings
        if not (settings.resume and self._places):
            return None
        kernel = self._request.kernels[settings.variant]
        for place in self._places.get(point_id(point_columns(kernel, settings, device, plan)), ()):
            row: Row = self._table.slice(place, 1).to_pylist()[0]
            if row["defined_in"] != kernel.defined_in:
                continue
            if not self._dependencies[settings.variant].are_unchanged(row["source_hash"], row["depends_on"]):
                continue
            if row["status"] != Status.OK:
                return None
            if row["build_hash"] != build_hash(self._fingerprint(plan.build, device.target), plan):
                continue
            has_energy = row["energy_j"] or warning_about(WarningKind.NO_ENERGY, row)
            is_sanitized = row["sanitized"] or warning_about(WarningKind.PYTHON_UNWATCHED, row)
            if (is_sanitized or not settings.sanitize) and (has_energy or not settings.energy):
                return row
        return None
