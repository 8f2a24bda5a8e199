"""Plants each bug of planted/bugs.yaml in a correct kernel, and counts what a run and a check catch with no GPU.

python -m benchmarks.planted_bugs [KERNEL ...]
"""

import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from benchmarks.harness import ROOT, Bars, Run, attempt

PLANTED = ROOT / "benchmarks" / "planted"
MOST_SECONDS = 30


@dataclass(frozen=True)
class Outcome:
    run: Run
    check: Run

    @property
    def was_found(self) -> bool:
        """A bug that keeps the kernel from compiling is none."""
        return self.check.code == 1 and "error" not in set(self.check.rows.status)


def outcome_of(kernel: str, change: list[str] | None) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        for source in (ROOT / "conf", ROOT / "kernels", PLANTED / "conf"):
            shutil.copytree(source, project / source.name, dirs_exist_ok=True)
        if change:
            plant(project, *change)

        def cold(*command: str) -> Run:
            cache = {"RUNNER_CACHE_DIR": tempfile.mkdtemp(dir=project)}
            return attempt(*command, f"kernel={kernel}", "backend=emulator", folder=project, environment=cache)

        return Outcome(cold(), cold("check"))


def plant(project: Path, file: str, right: str, wrong: str) -> None:
    [path] = filter(Path.exists, (project / "conf" / "kernel" / file, project / "kernels" / file))
    if right not in (text := path.read_text()):
        sys.exit(f"{file} no longer has {right!r}")
    path.write_text(text.replace(right, wrong))


def main() -> int:
    bugs = yaml.safe_load((PLANTED / "bugs.yaml").read_text())
    correct, planted = [], []
    for kernel in sys.argv[1:] or bugs:
        correct.append(outcome := outcome_of(kernel, None))
        print(f"{kernel}: {'FAILS' if outcome.check.code else 'passes'} in {outcome.check.seconds:.0f} s", flush=True)
        for bug, change in bugs[kernel].items():
            planted.append(outcome := outcome_of(kernel, change))
            by_run, faults = "caught" if outcome.run.code == 1 else "missed", outcome.check.rows.command
            print(f"  {bug}: {by_run} by a run; check took {outcome.check.seconds:.0f} s")
            print(*(f"    {fault}" for fault in faults if outcome.was_found), sep="\n", flush=True)

    bars, seconds = Bars(), [outcome.check.seconds for outcome in planted]
    found = sum(outcome.was_found and outcome.check.seconds <= MOST_SECONDS for outcome in planted)
    print(f"a default run catches {sum(outcome.run.code == 1 for outcome in planted)} of {len(planted)}")
    print(
        f"check finds {found}, and takes {statistics.median(seconds):.0f} s at the median, {max(seconds):.0f} s at most"
    )
    bars.at_least(f"found by check within {MOST_SECONDS} s", 100 * found / len(planted), 95, "%")
    passed = sum(not (outcome.run.code or outcome.check.code) for outcome in correct)
    bars.report("correct kernels that pass", f"{passed} of {len(correct)}", "all", passed == len(correct))
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
