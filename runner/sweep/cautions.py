"""Finds a timed row's reasons to doubt its time or to expect a better one."""

from collections.abc import Iterator

from runner.backends.cuda.driver import is_open_here
from runner.results.cautions import Caution, Concern
from runner.results.row import Row
from runner.results.statistics import Estimate, estimate
from runner.spec.hardware.device import Device

_NOISY_ABOVE = _PLACEMENT_ABOVE = _COARSE_ABOVE = 0.02
# Events add about a microsecond, which is a tenth of this.
_SHORT_BELOW_MS = 0.01


def cautions(row: Row, device: Device, unheld: str | None) -> Iterator[Caution]:
    tick, places = row.get("tick_ms") or 0, row.get("placements_ms") or [row["time_ms"]]
    time = estimate(row["samples_ms"], tick=tick)
    if not Estimate.of_readings(time.median, min(places), max(places), tick).is_known_to(_PLACEMENT_ABOVE):
        yield Caution(
            Concern.PLACEMENT,
            f"{min(places):.4g} to {max(places):.4g} ms over {len(places)} places in memory, which the driver chooses; "
            "take a difference within that range for luck",
        )
    elif not time.is_known_to(_NOISY_ABOVE):
        yield Caution(
            Concern.NOISY,
            f"the median is known only to {time.relative_error:.0%}; "
            "give it longer with timing.budget=1 (seconds) or timing.samples=500",
        )
    if row["throttled"]:
        yield Caution(
            Concern.THROTTLED,
            f"{row['sm_clock_mhz']:.0f} of {device.sm_clock_mhz:.0f} MHz; let the GPU cool, "
            "or see what limits it with nvidia-smi -q -d PERFORMANCE",
        )
    if row.get("spilled_bytes"):
        yield Caution(
            Concern.SPILLS,
            f"{row['spilled_bytes']:,} bytes a thread go to local memory; "
            "hold less in each thread, or loosen __launch_bounds__ or -maxrregcount",
        )
    # The caller waits for the row, and so disturbs nothing.
    if row["other_processes"] and row["other_processes"] > is_open_here(row["device_index"]):
        yield Caution(
            Concern.SHARED_GPU,
            f"{row['other_processes']} more process(es) have it open, besides runs of this tool, which take turns; "
            "stop what nvidia-smi lists, or choose another device=",
        )
    if time.median * row["batch"] < _SHORT_BELOW_MS:
        yield Caution(Concern.TOO_SHORT, "under 10 us, the events' own cost shows; raise size, or set timing.batch=100")
    elif tick > _COARSE_ABOVE * time.median:
        yield Caution(
            Concern.COARSE_TIMER,
            f"its steps are {tick / time.median:.0%} of this time; raise size, or set timing.batch=100",
        )
    if unheld:
        yield Caution(
            Concern.LAUNCH_COST,
            f"{unheld}; let each call only queue its work",
        )
