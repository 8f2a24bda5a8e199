"""The runner as a harness, against Kernel Tuner and NVBench, which run here too.

python -m benchmarks.peers [kernel_tuner] [nvbench] [repeats] [many_points] [emulator] [store]

The first two need `pip install kernel-tuner 'cuda-bench[cu13]'`. With no GPU, the default is the last two.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks import scale
from benchmarks.harness import OWN_KERNELS, ROOT, Bars, run
from benchmarks.large_store import large_store
from runner.backends.cuda.driver import count_gpus

_SCALE = ("-m", OWN_KERNELS, "kernel=scale", "stream=true")


def _listed(values: Iterable[int]) -> str:
    return ",".join(map(str, values))


def _peer(name: str, *arguments: str, environment: dict[str, str] | None = None) -> tuple[str, float]:
    started = time.perf_counter()
    command = ["env", *map("=".join, (environment or {}).items()), sys.executable, "-m", f"benchmarks.peer_{name}"]
    done = subprocess.run([*command, *arguments], cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{name} ended with code {done.returncode}:\n{done.stderr[-3000:]}")
    return done.stdout, time.perf_counter() - started


def kernel_tuner(bars: Bars) -> None:
    sweep = (
        *_SCALE,
        f"size={scale.SWEPT_SIZE}",
        f"block={_listed(scale.BLOCKS)}",
        f"params.items={_listed(scale.ITEMS)}",
    )
    # A first start on a machine reads every module from the disk, which is no part of either's work.
    subprocess.run([sys.executable, "-c", "import benchmarks.peer_kernel_tuner"], cwd=ROOT, check=True)
    run(*_SCALE)
    with tempfile.TemporaryDirectory() as caches:
        # Kernel Tuner compiles with NVRTC where that is installed, and NVRTC keeps its results in the driver's cache.
        environment = {name: f"{caches}/{name}" for name in ("RUNNER_CACHE_DIR", "PYCUDA_CACHE_DIR", "CUDA_CACHE_PATH")}
        for cache, bar in (("cold", 5.5), ("warm", 8)):
            printed, theirs = _peer("kernel_tuner", environment=environment)
            ours = run(*sweep, environment=environment)
            assert len(ours.rows) == len(json.loads(printed.splitlines()[-1])) == 40
            what = f"40 points, {cache} cache, {ours.seconds:.2f} s against Kernel Tuner's {theirs:.2f} s"
            bars.at_least(what, theirs / ours.seconds, bar, "x")


def nvbench(bars: Bars) -> None:
    # The first row only marks the moment at which the four points begin.
    sweep = (*_SCALE, f"size=1,{_listed(scale.TIMED_SIZES)}", "timing.l2=dirty")
    run(*sweep)
    ours = run(*sweep)
    with tempfile.TemporaryDirectory() as folder:
        _, seconds = _peer("nvbench", "--json", f"{folder}/results.json")
        states = json.loads(Path(folder, "results.json").read_text())["benchmarks"][0]["states"]

    def cold(tag: str) -> list[float]:
        summaries = (entry for state in states for entry in state["summaries"] if entry["tag"] == f"nv/cold/{tag}")
        return [float(entry["data"][0]["value"]) for entry in summaries]

    for size, ms, mean_s in zip(scale.TIMED_SIZES, ours.rows.time_ms[1:], cold("time/gpu/mean"), strict=True):
        own, theirs = 1e3 * ms, 1e6 * mean_s
        allowed = max(0.3, 0.02 * theirs)
        measured = f"{own:.2f} us against NVBench's {theirs:.2f} us"
        bars.report(f"{size:,} elements", measured, f"within {allowed:.2f} us", abs(own - theirs) <= allowed)
    own, theirs = (ours.rows.timestamp.max() - ours.rows.timestamp.min()).total_seconds(), sum(cold("walltime"))
    bars.at_least(f"the four points, {own:.2f} s against NVBench's {theirs:.2f} s", theirs / own, 10, "x")
    print(f"      with start-up, {ours.seconds:.2f} s against {seconds:.2f} s: {seconds / ours.seconds:.2f}x")


def repeats(bars: Bars) -> None:
    times = [run(*_SCALE, "size=32M").rows.time_ms[0] for _ in range(10)]
    what = f"10 processes, {1e3 * min(times):.2f} to {1e3 * max(times):.2f} us"
    bars.at_most(what, 100 * (max(times) / min(times) - 1), 1, "%")


def many_points(bars: Bars) -> None:
    swept = run("-m", "kernel=add_scalar", "size=1M", "stream=true", "grid=range(100,1100)")
    assert len(swept.rows) == 1000
    bars.at_most("1,000 grids of add_scalar at 1M", swept.seconds, 12, " s")


def emulator(bars: Bars) -> None:
    with tempfile.TemporaryDirectory() as cache:
        few, many = (
            run(
                *_SCALE,
                "backend=emulator",
                f"size=range(1,{count + 1})",
                environment={"RUNNER_CACHE_DIR": cache},
                weigh=True,
            )
            for count in (200, 2000)
        )
    firsts = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache:
            firsts.append(run(*_SCALE, "backend=emulator", environment={"RUNNER_CACHE_DIR": cache}).seconds)
    bars.at_most("one small kernel, empty cache, median of 5", statistics.median(firsts), 3, " s")
    bars.at_most("200 emulator points, cold cache", few.seconds, 10, " s")
    bars.at_most(f"2,000 points, {many.seconds:.1f} s, against 200", many.seconds / few.seconds, 10, "x")
    memory = f"their memory, {many.peak_bytes / 2**20:.0f} MiB against {few.peak_bytes / 2**20:.0f}"
    bars.at_most(memory, many.peak_bytes / few.peak_bytes, 1.25, "x")


def store(bars: Bars) -> None:
    with large_store() as folder:
        timed = "import sys, time, pandas; t = time.time(); pandas.read_parquet(sys.argv[1]); print(time.time() - t)"
        seconds = float(subprocess.check_output([sys.executable, "-c", timed, folder]))
        bars.at_most("pandas.read_parquet of 100,000 rows, in a new process", seconds, 3, " s")
        started = time.perf_counter()
        report = [sys.executable, "-m", "runner", "report", folder, "--all", "--out", folder / "_reports"]
        subprocess.run(list(map(str, report)), cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
        bars.at_most("report on all of them, whole process", time.perf_counter() - started, 15, " s")


def main() -> int:
    parts: list[Callable[[Bars], None]] = [kernel_tuner, nvbench, repeats, many_points, emulator, store]
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"there is no part {', '.join(unknown)}; choose from {', '.join(by_name)}")
    bars = Bars()
    for part in [by_name[name] for name in sys.argv[1:]] or (parts if count_gpus()[0] else [emulator, store]):
        part(bars)
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
