"""Runs a point once under each of compute-sanitizer's tools."""

import re
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from runner.measure.job import Job, Mode, Outcome
from runner.spec.errors import PASSED, ConfigError, Invalid, Reported, Status, Wrong
from runner.toolchain.toolkits import find_cuda_tool
from runner.worker.handle import WorkerHandle

# Left to guess how many mbarriers a block has, a tool may guess too few, and then blames the kernel or hangs.
_BARRIERS = ["--num-cuda-barriers", "256"]
_TOOLS = {"memcheck": ["--padding", "256", "--report-api-errors", "no"], "racecheck": _BARRIERS, "synccheck": _BARRIERS}
_SUMMARY = re.compile(r"(?:ERROR|RACECHECK) SUMMARY: (\d+)")
_FINDING_LINES = 8
_TOO_MANY_BARRIERS = "overflow of tracked cuda::barrier"


def require_sanitizer() -> Path:
    if path := find_cuda_tool("compute-sanitizer"):
        return path
    raise ConfigError("sanitize=true needs compute-sanitizer, a part of the CUDA toolkit: put it on PATH")


def sanitize(job: Job, device_index: int, one_at_a_time: bool = False) -> Outcome | None:
    """None if every tool is content. Their workers start side by side, where the GPU allows that."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:

        def start(tool: str) -> WorkerHandle:
            wrapper = [str(require_sanitizer()), "--tool", tool, *_TOOLS[tool], "--print-limit", "2"]
            wrapper += ["--show-backtrace", "no", "--log-file", f"{folder}/{tool}"]
            return running.enter_context(WorkerHandle("cuda", device_index, wrapper))

        def run(tool: str, worker: WorkerHandle, tries: int = 2) -> Outcome | None:
            outcome = worker.run(replace(job, mode=Mode.UNDER_TOOL))
            if outcome.status is Status.TIMEOUT:
                return outcome
            worker.finish()
            log = Path(folder, tool).read_text(errors="replace")
            # On a busy machine, a tool now and then ends without a word.
            if tries > 1 and not _report(log):
                worker.close()
                return run(tool, start(tool), tries - 1)
            return judge(tool, log, outcome)

        tools = [tool for tool in _TOOLS if tool != "racecheck" or _suits_racecheck(job)]
        workers = map(start, tools)
        for tool, worker in zip(tools, workers if one_at_a_time else list(workers), strict=True):
            if finding := run(tool, worker):
                return finding
    return None


def _suits_racecheck(job: Job) -> bool:
    """It reports races that do not exist where warps meet at numbered barriers. The emulator's watch knows better."""
    usages = (usage for module in job.binary.modules for usage in module.usage.values())
    return not job.plan.allows_races and all(usage.barriers <= 1 for usage in usages)


def _report(log: str) -> str:
    lines = [line.removeprefix("=========").strip() for line in log.splitlines()]
    return "\n".join([line for line in lines if line and line != "COMPUTE-SANITIZER"][:_FINDING_LINES])


def judge(tool: str, log: str, outcome: Outcome) -> Outcome | None:
    report, summary = _report(log) or "it ended without a report", _SUMMARY.search(log)
    if summary is None or "not supported" in log or _TOO_MANY_BARRIERS in log:
        return Outcome.of(Invalid(f"compute-sanitizer's {tool} could not check this point: {report}"))
    if int(summary[1]):
        return Outcome.of(Wrong(Reported(tool, report)))
    return None if outcome.status in PASSED else outcome
