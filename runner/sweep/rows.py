"""Makes a point's row, with its warnings."""

import socket
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from itertools import islice

from runner.backends.cuda.driver import is_open_here
from runner.backends.host import plain_name
from runner.files.paths import with_relative_paths
from runner.measure.job import Outcome, Timing
from runner.measure.verify.findings import OnlyOnSignedValues
from runner.results.row import SCHEMA_VERSION, Row, point_id
from runner.results.statistics import Estimate, estimate
from runner.results.warnings import RowWarning, WarningKind
from runner.spec import peaks
from runner.spec.errors import PASSED, Finding, Status, in_words
from runner.spec.hardware.device import Device
from runner.spec.plan import Plan
from runner.spec.points import Request
from runner.spec.settings import SIGNED, Settings
from runner.spec.units import format_shape, trimmed
from runner.sweep import provenance
from runner.sweep.preparation import Prepared
from runner.sweep.provenance import Dependencies, build_hash, point_columns
from runner.toolchain.binary import Binary
from runner.usercode import autotuning

_THROTTLED_BELOW = 0.9
_MOST_LAUNCHES = 64


class RowMaker:
    def __init__(self, request: Request, sweep_id: str) -> None:
        self._request = request
        self._host, self._repository = socket.gethostname(), provenance.Repository()
        self._sweep_id = sweep_id
        self._dependencies = {variant: Dependencies(kernel) for variant, kernel in request.kernels.items()}
        self._kernel_yaml = cache(provenance.kernel_yaml)

    def _with_commands(self, findings: Iterable[Finding], settings: Settings) -> Iterator[Finding]:
        for finding in findings:
            if isinstance(finding, OnlyOnSignedValues) and self._request.kernels[settings.variant].file:
                finding = OnlyOnSignedValues(
                    provenance.command(replace(settings, init=SIGNED), self._request), bool(settings.task)
                )
            yield finding

    def row(self, prepared: Prepared, device: Device, index: int, binary: Binary | None, outcome: Outcome) -> Row:
        settings, plan = replace(prepared.settings, device=index), prepared.plan
        kernel = self._request.kernels[settings.variant]
        compiled = {
            path: content for module in (binary.modules if binary else ()) for path, content in module.files.items()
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
            "message": with_relative_paths(in_words(self._with_commands(outcome.findings, settings))) or None,
            "sanitized": outcome.is_sanitized,
            "watched": outcome.is_watched,
            "baseline": kernel.spec.baseline,
            "device_index": index,
            "driver": device.driver,
            **self._dependencies[settings.variant].columns(compiled | outcome.files),
            "config": provenance.settings_yaml(settings) + self._kernel_yaml(kernel),
            "command": provenance.command(settings, self._request) if kernel.file else None,
            "defined_in": kernel.defined_in,
            "host": self._host,
        }
        files = (*(own.file for own in kernel.with_used), *(kernel.folder / name for name in row["depends_on"]))
        row["git_commit"] = self._repository.commit(tuple(filter(None, files)))
        row["point_id"] = point_id(row)
        if binary:
            assert plan
            row["build_hash"] = build_hash(binary.fingerprint, plan)
            row["compile_s"] = binary.compile_s + outcome.warming_s
        if binary or outcome.libraries:
            row["compiler"] = ", ".join(filter(None, [binary.compiler if binary else "", *outcome.libraries])) or None
        if outcome.tuning and outcome.tuning.taken:
            row["autotuned"] = autotuning.in_words(outcome.tuning.taken)
        if outcome.config_count:
            row |= {"configs": outcome.config_count, "configs_verified": outcome.verified_configs}
        if deviation := outcome.deviation:
            mean = deviation.sum_rel / max(deviation.count, 1)
            row |= {"max_abs_err": deviation.max_abs, "max_rel_err": deviation.max_rel, "mean_rel_err": mean}
            row["tolerance_used"] = deviation.used if outcome.status is Status.OK else None
        timing = outcome.timing if outcome.status in PASSED else None
        if plan:
            row |= {"steps": _steps(plan, outcome, timing), "cpu_ms": outcome.cpu_ms}
            row |= _resources(row["steps"]) | outcome.counters
            row |= {
                name: None if amount is None else float(amount)
                for name, amount in (("bytes", plan.bytes), ("flops", plan.flops))
            }
            if timing:
                row |= _times(timing, device)
                row |= _rates(row, plan, device)
        if timing or outcome.warnings:
            found = (*(_timing_warnings(row, device, timing.unheld) if timing else ()), *outcome.warnings)
            row["warnings"] = [with_relative_paths(str(warning)) for warning in found]
        return row


def _steps(plan: Plan, outcome: Outcome, timing: Timing | None) -> list[Row]:
    """Each is followed by the distinct launches that it made by itself."""
    steps = []
    for index, step in enumerate(plan.steps):
        entry: Row = {"name": step.name, "time_ms": timing and timing.steps_ms[index], **step.columns}
        if outcome.resources and (resources := outcome.resources[index]):
            entry |= vars(resources)
        steps.append(entry)
        for launch in islice(dict.fromkeys(outcome.launches[index] if outcome.launches else ()), _MOST_LAUNCHES):
            shapes = {"grid": format_shape(trimmed(launch.grid)), "block": format_shape(trimmed(launch.block))}
            steps.append({"name": plain_name(launch.name), "time_ms": None, **shapes, **vars(launch.resources)})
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


_NOISY_ABOVE = _PLACEMENT_ABOVE = _COARSE_ABOVE = 0.02
# Events add about a microsecond, which is a tenth of this.
_SHORT_BELOW_MS = 0.01


def _timing_warnings(row: Row, device: Device, unheld: str | None) -> Iterator[RowWarning]:
    tick, places = row.get("tick_ms") or 0, row.get("placements_ms") or [row["time_ms"]]
    time = estimate(row["samples_ms"], tick=tick)
    if not Estimate.of_readings(time.median, min(places), max(places), tick).is_known_to(_PLACEMENT_ABOVE):
        yield RowWarning(
            WarningKind.PLACEMENT,
            f"{min(places):.4g} to {max(places):.4g} ms over {len(places)} places in memory, which the driver chooses; "
            "take a difference within that range for luck",
        )
    elif not time.is_known_to(_NOISY_ABOVE):
        yield RowWarning(
            WarningKind.NOISY,
            f"the median is known only to {time.relative_error:.0%}; "
            "give it longer with timing.budget=1 (seconds) or timing.samples=500",
        )
    if row["throttled"]:
        yield RowWarning(
            WarningKind.THROTTLED,
            f"{row['sm_clock_mhz']:.0f} of {device.sm_clock_mhz:.0f} MHz; let the GPU cool, "
            "or see what limits it with nvidia-smi -q -d PERFORMANCE",
        )
    if row.get("spilled_bytes"):
        yield RowWarning(
            WarningKind.SPILLS,
            f"{row['spilled_bytes']:,} bytes a thread go to local memory; "
            "hold less in each thread, or loosen __launch_bounds__ or -maxrregcount",
        )
    # The caller waits for the row, and so disturbs nothing.
    if row["other_processes"] and row["other_processes"] > is_open_here(row["device_index"]):
        yield RowWarning(
            WarningKind.SHARED_GPU,
            f"{row['other_processes']} more process(es) have it open, besides runs of this tool, which take turns; "
            "stop what nvidia-smi lists, or choose another device=",
        )
    if time.median * row["batch"] < _SHORT_BELOW_MS:
        yield RowWarning(
            WarningKind.TOO_SHORT, "under 10 us, the events' own cost shows; raise size, or set timing.batch=100"
        )
    elif tick > _COARSE_ABOVE * time.median:
        yield RowWarning(
            WarningKind.COARSE_TIMER,
            f"its steps are {tick / time.median:.0%} of this time; raise size, or set timing.batch=100",
        )
    if unheld:
        yield RowWarning(
            WarningKind.LAUNCH_COST,
            f"{unheld}; let each call only queue its work",
        )
