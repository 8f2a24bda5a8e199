"""What the benchmarks share: running the runner as a user would, and setting a figure beside its bar."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import pyarrow as pa

from runner.results import store

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "benchmarks" / "results"
OWN_CONF = ROOT / "benchmarks" / "conf"
OWN_KERNELS = f"--config-dir={OWN_CONF}"


@dataclass(frozen=True)
class Run:
    table: pa.Table
    rows: pd.DataFrame
    seconds: float
    peak_bytes: int
    printed: str
    code: int


def attempt(
    *arguments: str,
    wrapper: Sequence[str] = (),
    environment: dict[str, str] | None = None,
    weigh: bool = False,
    folder: Path = ROOT,
) -> Run:
    """One whole process. `weigh` watches its memory: the largest sum, over it and its children, of resident sets."""
    with tempfile.TemporaryDirectory() as output, tempfile.TemporaryFile("w+") as log:
        command = [*wrapper, sys.executable, "-m", "runner", *arguments, f"output={output}"]
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            command, cwd=folder, stdout=log, stderr=subprocess.STDOUT, env=os.environ | (environment or {})
        )
        while weigh and process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(proc.memory_info().rss for proc in (process, *process.children(recursive=True))))
            time.sleep(0.01)
        process.wait()
        seconds = time.perf_counter() - started
        log.seek(0)
        table = store.read(Path(output))
        return Run(table, table.to_pandas(), seconds, peak, log.read(), process.returncode)


def run(*arguments: str, **options: Any) -> Run:
    """An `attempt` that ends the benchmark unless every row is ok."""
    done = attempt(*arguments, **options)
    if done.code or not (done.rows.status == "ok").all():
        sys.exit(f"not every row of {' '.join(arguments)} is ok (exit code {done.code}):\n{done.printed[-3000:]}")
    return done


class Bars:
    def __init__(self) -> None:
        self._all_met = True

    def report(self, what: str, measured: str, bar: str, met: bool) -> None:
        self._all_met &= met
        print(f"{'met ' if met else 'MISS'}  {what}: {measured}  (bar: {bar})", flush=True)

    def at_most(self, what: str, value: float, bar: float, unit: str) -> None:
        self.report(what, f"{value:.2f}{unit}", f"{bar:g}{unit} or less", value <= bar)

    def at_least(self, what: str, value: float, bar: float, unit: str) -> None:
        self.report(what, f"{value:.2f}{unit}", f"{bar:g}{unit} or more", value >= bar)

    @property
    def exit_code(self) -> int:
        return 0 if self._all_met else 1
