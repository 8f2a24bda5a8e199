"""Makes a point's row."""

import socket
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from runner.files.paths import with_relative_paths
from runner.measure.messages import Outcome, Timing
from runner.results.row import SCHEMA_VERSION, Row, point_id
from runner.results.statistics import estimate
from runner.spec import peaks
from runner.spec.errors import PASSED, Status, in_words
from runner.spec.hardware.device import Device
from runner.spec.plan import Plan
from runner.spec.points import Request
from runner.sweep import provenance
from runner.sweep.cautions import cautions
from runner.sweep.dependencies import Dependencies, build_hash
from runner.sweep.identity import point_columns
from runner.sweep.preparation import Prepared
from runner.toolchain.binary import Binary

_THROTTLED_BELOW = 0.9


class RowMaker:
    def __init__(self, request: Request, sweep_id: str) -> None:
        self._request = request
        self._host, self._repository = socket.gethostname(), provenance.Repository()
        self._sweep_id = sweep_id
        self._dependencies = {variant: Dependencies(kernel) for variant, kernel in request.kernels.items()}
        self._kernel_yaml = cache(provenance.kernel_yaml)

    def row(self, prepared: Prepared, device: Device, index: int, binary: Binary | None, outcome: Outcome) -> Row:
        settings, plan = replace(prepared.settings, device=index), prepared.plan
        kernel = self._request.kernels[settings.variant]
        compiled = {
            path: content for each in (binary.modules if binary else ()) for path, content in each.files.items()
        }
        row: Row = {
            "schema_version": SCHEMA_VERSION,
            "run_id": prepared.run_id,
            "sweep_id": self._sweep_id,
            "timestamp": datetime.now(UTC),
            "experiment": settings.experiment,
            "tag": settings.tag,
            **point_columns(kernel, settings, device, plan),
            "status": outcome.status.value,
            "message": with_relative_paths(in_words(outcome.findings)) or None,
            "sanitized": outcome.is_sanitized,
            "baseline": kernel.spec.baseline,
            "device_index": index,
            "driver": device.driver,
            **self._dependencies[settings.variant].columns(compiled | outcome.files),
            "config": provenance.settings_yaml(settings) + self._kernel_yaml(kernel),
            "command": provenance.command(settings, self._request) if kernel.file else None,
            "defined_in": kernel.defined_in,
            "host": self._host,
        }
        files = (kernel.file, *(kernel.folder / name for name in row["depends_on"]))
        row["git_commit"] = self._repository.commit(tuple(filter(None, files)))
        row["point_id"] = point_id(row)
        if binary:
            compilers = ", ".join(filter(None, [binary.compiler, *outcome.libraries]))
            assert plan
            row["build_hash"] = build_hash(binary.fingerprint, plan)
            row |= {"compiler": compilers or None, "compile_s": binary.compile_s + outcome.warming_s}
        if deviation := outcome.deviation:
            mean = deviation.sum_rel / max(deviation.count, 1)
            row |= {"max_abs_err": deviation.max_abs, "max_rel_err": deviation.max_rel, "mean_rel_err": mean}
            row["tolerance_used"] = deviation.used if outcome.status is Status.OK else None
        if plan:
            timing = outcome.timing if outcome.status in PASSED else None
            row |= {"steps": _steps(plan, outcome, timing), "cpu_ms": outcome.cpu_ms}
            row |= _resources(row["steps"]) | outcome.counters
            row |= {
                name: None if amount is None else float(amount)
                for name, amount in (("bytes", plan.bytes), ("flops", plan.flops))
            }
            if timing:
                row |= _times(timing, device)
                row |= _rates(row, plan, device)
            if timing or outcome.cautions:
                found = (*(cautions(row, device, timing.unheld) if timing else ()), *outcome.cautions)
                row["warnings"] = [with_relative_paths(str(caution)) for caution in found]
        return row


def _steps(plan: Plan, outcome: Outcome, timing: Timing | None) -> list[Row]:
    steps = []
    for index, step in enumerate(plan.steps):
        entry: Row = {"name": step.name, "time_ms": timing and timing.steps_ms[index], **step.columns}
        if outcome.resources and (resources := outcome.resources[index]):
            entry |= vars(resources)
        steps.append(entry)
    return steps


def _resources(steps: list[Row]) -> Row:
    """Registers and occupancy are the slowest launch's; spills are the worst of any."""
    launches = [step for step in steps if "registers" in step]
    if not launches:
        return {}
    slowest = max(launches, key=lambda step: step["time_ms"] or 0)
    spills = {"spilled_bytes": max(step["spilled_bytes"] for step in launches)}
    return spills | {column: slowest[column] for column in ("registers", "occupancy", "occupancy_limit")}


def _times(timing: Timing, device: Device) -> Row:
    time, clock = estimate(timing.samples_ms, timing.placements_ms, timing.tick_ms), timing.sm_clock_mhz
    return {
        "time_ms": time.median,
        "time_low_ms": time.low,
        "time_high_ms": time.high,
        "samples_ms": timing.samples_ms,
        "placements_ms": timing.placements_ms,
        "tick_ms": timing.tick_ms,
        "energy_j": timing.energy_j,
        "timing_method": f"events, no hold: {timing.unheld}" if timing.unheld else "events, held",
        "h2d_ms": timing.h2d_ms,
        "d2h_ms": timing.d2h_ms,
        "end_to_end_ms": timing.end_to_end_ms,
        "setup_ms": timing.setup_ms,
        "sm_clock_mhz": clock,
        "throttled": clock and clock < _THROTTLED_BELOW * device.sm_clock_mhz,
        **vars(timing.conditions),
    }


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator is not None and denominator else None


def _rates(row: Row, plan: Plan, device: Device) -> Row:
    peak_gflops = peaks.peak_gflops(device, plan.computes_in)
    gbps, gflops = (_ratio(amount, row["time_ms"] * 1e6) for amount in (plan.bytes, plan.flops))
    shares = [_ratio(gbps, device.peak_gbps), _ratio(gflops, peak_gflops)]
    return {
        "gbps": gbps,
        "gflops": gflops,
        "peak_gbps": device.peak_gbps,
        "peak_gflops": peak_gflops,
        "peak_fraction": max((share for share in shares if share is not None), default=None),
        "speedup": _ratio(row["cpu_ms"], row["time_ms"]),
        "speedup_end_to_end": _ratio(row["cpu_ms"], row["end_to_end_ms"]),
    }
