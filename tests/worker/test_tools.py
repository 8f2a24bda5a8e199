"""The sanitizer and the profiler, played by scripts that give what the real ones printed on an H100 (CUDA 13.0)."""

from pathlib import Path

import pytest

from runner.analysis import wording
from runner.backends.emulator.compile import compile_for_emulator
from runner.backends.selection import compile_for
from runner.measure.job import Job
from runner.spec.errors import Reported, Status
from runner.sweep.history import History
from runner.sweep.pool import DevicePool
from runner.sweep.watches import Which
from runner.worker.handle import WorkerHandle
from runner.worker.sanitizer import sanitize
from runner.worker.source_page import read_source_page
from tests.support import plans, points, request

RECORDED = Path(__file__).with_name("recorded")
# Every option takes a value, but for --csv.
PLAYER = """\
#!/bin/sh
tool=ncu
if [ "$1" = --import ]; then echo "ncu $LC_ALL" >> played/started; exec cat played/source; fi
while [ "${1#--}" != "$1" ]; do
    case $1 in --tool) tool=$2 ;; --log-file) log=$2 ;; --metrics) metrics=$2 ;; --csv) shift; continue ;; esac
    shift 2
done
echo "$tool $LC_ALL" >> played/started
if [ -e played/refused ] && echo "$metrics" | grep -q gpu__dram; then cp played/refused "$log"; exit 1; fi
cp "played/$tool" "$log"
if [ -e "played/$tool-next" ]; then mv "played/$tool-next" "played/$tool"; fi
exec "$@"
"""


@pytest.fixture
def play(project, script, monkeypatch):
    """Each tool finds nothing, but for those that are given another log."""
    for name in ("compute-sanitizer", "ncu"):
        project.write(f"toolkit/bin/{name}", PLAYER).chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(project.root / "toolkit"))
    project.kernel()
    project.write("played/source", (RECORDED / "ncu-source.csv").read_bytes())

    def play(**logs):
        for tool in ("memcheck", "racecheck", "synccheck", "ncu"):
            project.write(f"played/{tool}", logs.get(tool, (RECORDED / f"{tool}.log").read_text()))

    return play


def sanitized():
    with WorkerHandle("emulator", 0) as worker:
        [plan] = plans("kernel=k")
        return sanitize(Job(plan, compile_for(worker.device, plan.build)), 0)


def profiled_row():
    words = ("kernel=k", "profile=true", "timing.samples=3")
    with DevicePool(request(*words), points(*words), "5eed", History(request(*words))) as pool:
        [evaluated] = pool.evaluate(points(*words))
    return evaluated.row


def test_three_content_sanitizers(play):
    play()
    assert sanitized() is None


@pytest.mark.parametrize(
    ("tool", "words"), [("memcheck", "in k.cu:4"), ("racecheck", "in k.cu:7"), ("synccheck", "Barrier error")]
)
def test_a_sanitizers_finding_is_wrong_in_its_own_words(play, tool, words):
    play(**{tool: (RECORDED / f"{tool}-fault.log").read_text()})
    outcome = sanitized()
    [finding] = outcome.findings
    assert outcome.status is Status.WRONG and isinstance(finding, Reported)
    assert finding.heading == tool and words in finding.text and "=====" not in finding.text


def test_more_barriers_than_a_tool_tracks_are_not_the_kernels_fault(play):
    play(synccheck="Warning: Detected overflow of tracked cuda::barrier structures.\nERROR SUMMARY: 1 error")
    assert sanitized().status is Status.ERROR


def test_a_log_that_is_cut_short_is_no_pass(play):
    play(memcheck=(RECORDED / "memcheck.log").read_text().splitlines()[0])
    outcome = sanitized()
    assert outcome.status is Status.ERROR and "without a report" in str(outcome.findings[0])


def test_a_tool_that_ends_without_a_word_gets_a_second_try(project, play):
    play(synccheck="========= COMPUTE-SANITIZER\n")
    project.write("played/synccheck-next", (RECORDED / "synccheck.log").read_text())
    assert sanitized() is None


def test_the_profilers_counters_reach_the_row(play):
    play()
    row = profiled_row()
    assert row["status"] == "ok" and row["warnings"] == []
    worst = row["lines"][0]
    assert (row["profiled_by"], row["global_sectors"], row["shared_wavefronts"]) == ("nsight", 66560, 120311)
    assert (worst["step"], worst["line"], worst["transactions"]) == ("histogram_shmem", 13, 103415)
    assert worst["stall_share"] == pytest.approx(0.687, abs=1e-3) and worst["accesses"][0]["kind"] == "atomic"
    assert row["l2_hit_rate"] == pytest.approx(0.992, abs=1e-3) and row["bank_conflicts"] == 0


@pytest.mark.parametrize("refuses", [False, True])
def test_a_metric_that_the_chip_lacks_costs_only_its_column(project, play, refuses):
    play(ncu=(RECORDED / "ncu.log").read_text().replace("gpu__dram_throughput.avg", "absent"))
    if refuses:
        project.write("played/refused", r"==ERROR== Failed to find metric regex:^gpu__dram_throughput\.avg\.pct_of")
    row = profiled_row()
    assert "dram_throughput" not in row and row["l2_hit_rate"] > 0.9 and row["bank_conflicts"] == 0
    assert row["warnings"] == ["no hardware counters: this GPU has none for dram_throughput"]
    assert wording.counters(row).startswith("SM ")


def test_the_tools_run_in_the_c_locale(project, play, monkeypatch):
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    play()
    assert sanitized() is None and profiled_row()["status"] == "ok"
    assert [line.split()[1] for line in (project.root / "played/started").read_text().splitlines()] == ["C"] * 5


@pytest.mark.parametrize("key", ["sanitize", "profile"])
def test_an_exclusive_gpu_has_one_worker_at_a_time(project, play, script, monkeypatch, key):
    play()
    script(device={"is_exclusive": True})
    words = ("-m", "kernel=k", f"{key}=true", "timing.samples=3", "seed=0,1")
    with DevicePool(request(*words), points(*words), "5eed", History(request(*words))) as pool:
        # Only a GPU's points go to the sanitizer.
        monkeypatch.setattr("runner.spec.hardware.device.Device.is_gpu", True)
        monkeypatch.setattr("runner.backends.selection.compile_build", compile_for_emulator)
        rows = [result.row for result in pool.evaluate(points(*words), watched=Which.NONE)]
    assert [(row["status"], row["warnings"]) for row in rows] == [("ok", [])] * 2


def test_a_profiler_that_fails_costs_only_the_counters(play):
    play(ncu="==ERROR== ERR_NVGPUCTRPERM - no permission")
    row = profiled_row()
    assert row["time_ms"] == 1 and "l2_hit_rate" not in row and row["warnings"][0].startswith("no hardware counters")
    assert (row["profiled_by"], row["global_sectors"]) == ("emulator", 250)


def test_a_kernel_that_is_all_a_librarys_keeps_its_own_lines():
    page = (RECORDED / "ncu-source.csv").read_text().replace("kernels/histogram/", "/usr/local/cuda/include/cub/")
    accesses, _ = read_source_page(page, lambda function, _: function)
    assert {10, 112} <= {access.place.line for access in accesses}
