"""A user's working directory, and the ways of running the product in it."""

import importlib.util
import itertools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest
import yaml

import runner
from runner.cli.main import main
from runner.config.overrides import Overrides
from runner.config.request import build_request
from runner.files.digests import digest
from runner.results.row import point_id
from runner.results.statistics import estimate
from runner.results.store import Writer
from runner.spec.hardware.device import Device
from runner.spec.planning.planner import plan
from runner.spec.points import resolve_points
from runner.spec.settings import BEYOND_A_RANGE, GENERATORS

ROOT = Path(__file__).resolve().parent.parent
# It outlasts a run of the tests, so that the next one compiles only what has changed.
KEPT = Path(tempfile.gettempdir()).resolve() / f"runner-tests-{os.geteuid()}"
H100 = Device(
    "cuda", "H100", 90, 132, 80 * 2**30, 78 * 2**30, 120 * 2**30, 227 * 1024, 228 * 1024, 2048, 32, 65536,
    l2_bytes=50 * 2**20, sm_clock_mhz=1980, memory_clock_mhz=2619, bus_bits=5120,
)  # fmt: skip

# check tries the others, as it knows when they leave no right answer.
PLAIN_INITS = tuple(init for init in GENERATORS if init not in BEYOND_A_RANGE)
SLURM_PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged")
SIGNATURE = "__global__ void k(const float* x, float* y, int n)"
INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
_BY_WAY = "\n\ndef by_way(x, y, way):\n    return globals()[way](x, y)\n"


class Shared(str):
    """A source that several tests use. It is kept in one file, so that it is compiled once."""

    def file(self):
        folder = KEPT / "sources" / digest([self])
        if not (folder / "k.cu").exists():
            folder.mkdir(parents=True, exist_ok=True)
            (partial := folder / uuid.uuid4().hex).write_text(self)
            partial.replace(folder / "k.cu")
        return folder / "k.cu"


DOUBLE = Shared(f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = 2 * x[i]; }}")


@dataclass
class Printed:
    code: int
    out: str
    err: str


class Project:
    def __init__(self, root, backend, capture):
        self.root, self.backend, self._capture = root, backend, capture

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    def kernel(self, source=DOUBLE, python="def reference(x): return 2 * x", name="k", step=None, **fields):
        """y = 2x, but for what is given. The source sees params.bug as the macro BUG; a field of None is left out."""
        path = self.write(f"conf/kernel/{name}.cu", source)
        if isinstance(source, Shared):
            path.unlink()
            path.symlink_to(source.file())
        self.write(f"conf/kernel/{name}.py", "import numpy as np\n" + textwrap.dedent(python))
        described = {
            "source": f"{name}.cu",
            "default": {"size": 1000},
            "params": {"bug": 0},
            "defines": {"BUG": "max(bug, 0)"},
            "buffers": {"x": {"role": "in"}, "y": {"role": "out"}},
            "steps": [{"launch": "k", "args": ["x", "y", "n"], **(step or {})}],
            "reference": f"{name}.py:reference",
            **fields,
        }
        kept = {field: value for field, value in described.items() if value is not None}
        self.write(f"conf/kernel/{name}.yaml", yaml.safe_dump(kept, sort_keys=False))

    def python_kernel(self, code, name="k", **fields):
        """y = 2x by the function that params.way names, of those in `code`."""
        self.write(f"conf/kernel/{name}_steps.py", "import torch\n" + textwrap.dedent(code) + _BY_WAY)
        steps = [{"python": f"{name}_steps.py:by_way"}]
        self.kernel(name=name, **{"params": {"way": "right"}, "defines": None, "steps": steps, **fields})
        path = self.root / f"conf/kernel/{name}.yaml"
        path.write_text(path.read_text().replace(f"source: {name}.cu\n", ""))

    def ways(self, *ways, **keys):
        """Each way's row, by its name. They run in this order, in one worker."""
        return {row.param_way: row for row in self.sweep(params={"way": list(ways)}, **keys)}

    def sweep(self, **keys):
        """The rows, with None for null."""
        frame = runner.sweep(**{"kernel": "k", "backend": self.backend, "timing.samples": 3, **keys})
        return list(frame.astype(object).where(frame.notna(), None).itertuples(index=False))

    def each(self, points, **keys):
        """The rows of a list of points, each a dict of keys. Those that differ only in their size share a sweep."""
        sizes = {}
        for point in points:
            sizes.setdefault(tuple(item for item in point.items() if item[0] != "size"), []).append(point["size"])
        return [row for others, own in sizes.items() for row in self.sweep(**keys, **dict(others), size=own)]

    def run(self, **keys):
        [row] = self.sweep(**keys)
        return row

    def broken(self, bugs=1, **keys):
        """Runs each bug between two runs of the correct twin, which must pass; returns the bugs' rows."""
        first, *rows, last = self.sweep(params={"bug": [0, *range(1, bugs + 1), -1]}, **keys)
        assert (first.status, last.status) == ("ok", "ok"), (first.message, last.message)
        for row in rows:
            assert row.time_ms is None and row.gbps is None and row.samples_ms is None
        return rows[0] if bugs == 1 else rows

    def cli(self, *arguments):
        self._capture.readouterr()
        code = main(list(arguments))
        out, err = self._capture.readouterr()
        return Printed(code, out, err)

    def spawn(self, *arguments, **options):
        return psutil.Popen(
            [sys.executable, *arguments],
            env=os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])},
            # A test run that was started in the background ignores Ctrl-C, and would hand that down.
            **{
                "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                "stdout": subprocess.PIPE,
                "stderr": subprocess.PIPE,
                "text": True,
                **options,
            },
        )


def pairwise(**axes):
    """Few points, among which each value of an axis meets each value of every other."""
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    pairs = [set(itertools.combinations(point.items(), 2)) for point in points]
    left, chosen = set().union(*pairs), []
    while left:
        best = max(range(len(points)), key=lambda at: len(pairs[at] & left))
        chosen.append(points[best])
        left -= pairs[best]
    return chosen


def request(*words):
    return build_request(Overrides.from_words([word for word in words if word != "-m"], "-m" in words))


def points(*words, device=H100):
    asked = request(*words)
    return resolve_points(asked, asked.points, not device.is_gpu)[0]


def plans(*words, device=H100):
    kernels = request(*words).kernels
    return [plan(kernels[point.variant], point, device) for point in points(*words, device=device)]


def find_program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def find_browser():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def stored_row(**columns):
    """A row as a GPU would give it, for tests of what reads rows. `samples_ms` follows from `time_ms`."""
    row = {
        "schema_version": 1,
        "run_id": uuid.uuid4().hex[:16],
        "sweep_id": "5eed" * 4,
        "timestamp": datetime.now(UTC),
        "kernel": "k",
        "family": "f",
        "dtype": "float32",
        "size": 2**20,
        "block": 256,
        "stream": True,
        "init": "uniform",
        "seed": 0,
        "l2": "cold",
        "batch": 1,
        "status": "ok",
        "baseline": False,
        "backend": "cuda",
        "device": "H100",
        "device_index": 0,
        "time_ms": 1.0,
        "peak_gbps": 3000.0,
        "peak_gflops": 6e4,
        **columns,
    }
    row = {"shape": str(row["size"]), "block_shape": row["block"] and str(row["block"]), **row}
    if (ms := row["time_ms"]) is not None:
        samples = row.get("samples_ms") or [ms * (1 + step / 1e4) for step in range(-10, 11)]
        time, moved = estimate(samples), 8.0 * row["size"]
        row = {
            "samples_ms": samples,
            "time_low_ms": time.low,
            "time_high_ms": time.high,
            "warnings": [],
            "bytes": moved,
            "gbps": moved / ms / 1e6,
            "peak_fraction": moved / ms / 3e9,
            "steps": [{"name": "k", "time_ms": ms}],
            **row,
        }
    return row | {"point_id": point_id(row)}


def store_rows(folder, rows):
    Writer(Path(folder), "5eed" * 4).append(rows)


def needs(*libraries):
    missing = [name for name in libraries if importlib.util.find_spec(name) is None]
    return pytest.mark.skipif(bool(missing), reason=f"{', '.join(missing)} is not installed")


def statuses(rows):
    return {way: row.status for way, row in rows.items()}


def assert_ok(*rows):
    assert {row.status for row in rows} == {"ok"}, [row.message for row in rows]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "still waiting after two minutes"
        time.sleep(0.05)
    return value
