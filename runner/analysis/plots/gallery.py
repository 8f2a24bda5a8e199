"""A report's plots, drawn by other processes while its tables are made."""

import base64
import itertools
import multiprocessing
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial

import pandas as pd

from runner.analysis.plots import choice
from runner.analysis.plots.charts import Chart
from runner.analysis.plots.png import png_of
from runner.backends.host import usable_cores

MOST_PLOTS = 48
# A process takes as long to start as this many plots take to draw.
_PLOTS_A_PROCESS = 8


@dataclass(frozen=True)
class Plot:
    """`family` is None for a plot of several."""

    device: str
    family: str | None
    title: str
    png: Callable[[], bytes]

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png()).decode()


def _charts(frame: pd.DataFrame) -> Iterator[tuple[str, str | None, Chart]]:
    for device, rows in frame[frame.time_ms > 0].groupby("device"):
        yield from ((str(device), None, chart) for chart in choice.device_charts(rows))
        for family, own in rows.groupby("family"):
            with_failures = frame[(frame.device == device) & (frame.family == family)]
            yield from ((str(device), str(family), chart) for chart in choice.ratio_charts(with_failures))
            yield from ((str(device), str(family), chart) for chart in choice.family_charts(own))


@contextmanager
def gallery(frame: pd.DataFrame) -> Iterator[list[Plot]]:
    """Has one plot over MOST_PLOTS if there could be more."""
    charts = list(itertools.islice(_charts(frame), MOST_PLOTS + 1))
    processes = min(len(charts) // _PLOTS_A_PROCESS, usable_cores())
    pngs: list[Callable[[], bytes]]
    with ExitStack() as running:
        if processes < 2:
            pngs = [cache(partial(png_of, chart, device)) for device, _, chart in charts]
        else:
            # Not forked: pyarrow has threads running.
            context, ignore_ctrl_c = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
            pool = ProcessPoolExecutor(processes, context, signal.signal, ignore_ctrl_c)
            running.callback(pool.shutdown, cancel_futures=True)
            pngs = [pool.submit(png_of, chart, device).result for device, _, chart in charts]
        yield [
            Plot(device, family, chart.title, png) for (device, family, chart), png in zip(charts, pngs, strict=True)
        ]
