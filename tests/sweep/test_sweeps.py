"""Nothing that was reported is lost, and nothing that is done is done again."""

import re
import resource
import signal
import threading

import pandas as pd
import pytest

import runner
from runner.files.gpu_lock import locked_gpu
from runner.sweep.history import History
from runner.sweep.pool import DevicePool
from tests.support import DOUBLE, INDEX, SIGNATURE, is_gone, points, request, wait_until

WRONG_AT_SIZE_3 = f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = (n == 3 ? 3 : 2) * x[i]; }}"
UNHURRIED = "import time\ndef reference(x):\n    time.sleep(0.03)\n    return 2 * x"
ENDLESS = ("-m", "runner", "-m", "kernel=k", "size=range(1,5000)")


def reported_sizes(out):
    return set(map(int, re.findall(r"\] ok .*\[(\d+)\]", out)))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL, signal.SIGTERM])
def test_what_was_reported_outlives_the_process(anywhere, ending):
    anywhere.kernel(python=UNHURRIED)
    process = anywhere.spawn(*ENDLESS, f"backend={anywhere.backend}")
    out = "".join(process.stdout.readline() for _ in range(6))
    workers = process.children(recursive=True)
    process.send_signal(ending)
    out, err = out + process.stdout.read(), process.stderr.read()

    assert process.wait() == (130 if ending == signal.SIGINT else -ending) and "Traceback" not in err
    assert len(reported_sizes(out)) >= 5 and reported_sizes(out) <= set(pd.read_parquet("outputs")["size"])
    assert workers and wait_until(lambda: all(map(is_gone, workers)))


def test_a_full_disk_stops_the_sweep_and_keeps_the_store_whole(project):
    project.kernel()
    assert project.run().status == "ok"
    limit = max(file.stat().st_size for file in (project.root / "outputs").iterdir()) + 3000

    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    process = project.spawn("-B", *ENDLESS, "backend=emulator", preexec_fn=fill_up)
    out, err = process.communicate()

    assert process.returncode == 2 and "cannot write to outputs" in err and "Traceback" not in err
    assert reported_sizes(out) and reported_sizes(out) <= set(pd.read_parquet("outputs")["size"])
    assert not list((project.root / "outputs").glob(".*partial"))


def test_resume_runs_only_what_is_not_ok(anywhere):
    anywhere.kernel(WRONG_AT_SIZE_3)
    anywhere.sweep(size=[1, 2, 3])
    rows = anywhere.sweep(size=[1, 2, 3, 4], resume=True)
    assert [row.status for row in rows if row.size != 3] == ["ok"] * 3
    assert sorted(runner.load()["size"]) == [1, 2, 3, 3, 4]

    finished = anywhere.cli("-m", "kernel=k", "size=1,2,4", "resume=true", f"backend={anywhere.backend}")
    assert finished.code == 0 and "3 ok (3 of them from earlier runs)" in finished.out
    assert len(re.findall(r"^k +\d +.*ok", finished.out, re.MULTILINE)) == 3
    assert len(runner.load()) == 5


def test_resume_runs_again_after_an_edit_or_a_later_failure(project):
    project.kernel(python="import os\ndef reference(x): return x * (3 if os.path.exists('flake') else 2)")
    first = project.run(resume=True)
    assert project.run(resume=True).run_id == first.run_id
    flake = project.write("flake", "")
    assert project.run().status == "wrong"
    flake.unlink()
    second = project.run(resume=True)
    assert second.status == "ok" and second.run_id != first.run_id
    project.write("conf/kernel/k.cu", DOUBLE + " // edited")
    assert project.run(resume=True).run_id != second.run_id


def test_fail_fast_stops_at_the_first_failure(project):
    project.kernel(WRONG_AT_SIZE_3)
    printed = project.cli("-m", "kernel=k", "size=range(1,9)", "fail_fast=true", "backend=emulator")
    assert printed.code == 1 and "5 of 8 points did not run" in printed.out
    assert list(runner.load().status) == ["ok", "ok", "wrong"]


def test_two_runs_share_a_folder(anywhere):
    anywhere.kernel(python=UNHURRIED)
    words = ("-m", "runner", "-m", "kernel=k", "size=range(1,41)", "timing.samples=3", f"backend={anywhere.backend}")
    runs = [anywhere.spawn(*words, f"tag={tag}") for tag in "ab"]
    assert [run.communicate() and run.returncode for run in runs] == [0, 0]
    assert pd.read_parquet("outputs").groupby("tag")["size"].nunique().to_dict() == {"a": 40, "b": 40}


def test_whoever_waits_has_the_next_turn(monkeypatch):
    monkeypatch.setattr("runner.files.gpu_lock._PATIENCE_S", 0.05)
    order, waiting = [], threading.Event()

    def other():
        with locked_gpu("gpu", waiting.set):
            order.append("other")

    with locked_gpu("gpu", pytest.fail):
        (thread := threading.Thread(target=other)).start()
        assert waiting.wait(60)
        with locked_gpu("another gpu", pytest.fail):
            order.append("first")
    with locked_gpu("gpu", lambda: None):
        order.append("again")
    thread.join()
    assert order == ["first", "other", "again"]


@pytest.mark.gpu
def test_runs_take_turns_on_a_gpu(on_gpu):
    logging = """
        import time
        def reference(x):
            print("in", file=open("log", "a"), flush=True)
            time.sleep(0.1)
            print("out", file=open("log", "a"), flush=True)
            return 2 * x
        """
    on_gpu.kernel(python=logging)
    runs = [on_gpu.spawn("-m", "runner", "-m", "kernel=k", "size=range(1,21)", "timing.samples=3") for _ in "ab"]
    assert [run.communicate() and run.returncode for run in runs] == [0, 0]
    # Two runs of 20 points, each with two draws and signed values.
    assert (on_gpu.root / "log").read_text().split() == ["in", "out"] * 120


def test_device_all_feeds_every_worker_from_one_queue(project, monkeypatch):
    monkeypatch.setenv("RUNNER_EMULATOR_DEVICES", "3")
    # Whoever takes size 1 is kept until the last point has been taken; size 5 ends its worker.
    held_up = """
        import os, time
        def reference(x, n):
            open(f"reached{n}", "w").close()
            while n == 1 and not os.path.exists("reached30") or n == 2 and not os.path.exists("reached3"):
                time.sleep(0.01)
            if n == 5:
                os._exit(3)
            return 2 * x
        """
    project.kernel(python=held_up)
    rows = {row.size: row for row in project.sweep(size=range(1, 31), device="all")}

    assert len(runner.load()) == 30
    assert {size: row.status for size, row in rows.items() if row.status != "ok"} == {5: "crashed"}
    assert {rows[size].device_index for size in (1, 2, 3)} == {0, 1, 2}
    assert [size for size, row in rows.items() if row.device_index == rows[1].device_index] == [1]


@pytest.mark.gpu
def test_device_all_on_a_gpu_and_an_index_that_is_not_there(on_gpu):
    on_gpu.kernel()
    assert [row.status for row in on_gpu.sweep(size=[1, 2], device="all")] == ["ok", "ok"]
    with pytest.raises(runner.ConfigError, match="device=99: there"):
        on_gpu.run(device=99)


def test_a_replaced_worker_serves_the_next_batch_too_and_evaluating_stores_nothing(project):
    noting = """
        import os
        def reference(x, n):
            if n == 1:
                os._exit(3)
            open(f"pid{os.getpid()}", "w").close()
            return 2 * x
        """
    project.kernel(python=noting)
    words = ("-m", "kernel=k", "size=1,2,3", "backend=emulator")
    *first, last = points(*words)
    with DevicePool(request(*words), first, "5eed", History(request(*words))) as pool:
        statuses = [event.row["status"] for batch in (first, [last]) for event in pool.evaluate(batch)]
    assert statuses == ["crashed", "ok", "ok"] and len(list(project.root.glob("pid*"))) == 1
    assert not (project.root / "outputs").exists()
