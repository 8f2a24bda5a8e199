import subprocess

import psutil
import pytest

import runner
from tests.support import DOUBLE, is_gone, wait_until


def test_a_script_with_no_main_guard_runs_once(project):
    project.write(
        "script.py",
        """
        import runner
        print("started")
        print(runner.run(kernel="sum", size="1K", backend="emulator").status[0])
        print(list(runner.sweep(kernel="sum", size="1K", block=[256, 512], backend="emulator").block))
        print(len(runner.load("outputs")))
        """,
    )
    out, err = project.spawn("script.py").communicate()
    assert out.splitlines() == ["started", "ok", "[256, 512]", "3"], err


def test_what_is_returned_is_what_is_stored(project):
    project.kernel()
    returned = runner.sweep(kernel="k", size=range(1, 4), backend="emulator")
    assert returned.drop(columns="steps").equals(runner.load().drop(columns="steps"))


def test_a_tuple_is_one_shape_and_a_list_is_an_axis(project):
    rows = project.sweep(kernel="transpose", size=[(3, 5), 4])
    assert [row.shape for row in rows] == ["3x5", "4x4"]


def test_an_edit_between_calls_takes_effect(project):
    project.kernel()
    before = project.run()
    project.kernel(DOUBLE, "def reference(x): return 3 * x")
    after = project.run()
    assert (before.status, after.status) == ("ok", "wrong")
    assert before.point_id == after.point_id and before.source_hash != after.source_hash


def test_bad_arguments_raise(project):
    with pytest.raises(runner.ConfigError, match="did you mean 'block'"):
        runner.run(blok=256)


PID = "import os\ndef reference(x):\n    open('pids', 'a').write(f'{os.getpid()} ')\n    return 2 * x"


def workers_so_far(project):
    return set((project.root / "pids").read_text().split())


def test_calls_share_a_worker_until_its_surroundings_change(anywhere, monkeypatch):
    anywhere.kernel(python=PID)
    assert [anywhere.run(seed=seed).status for seed in range(2)] == ["ok", "ok"]
    assert len(workers_so_far(anywhere)) == 1
    monkeypatch.setenv("SOMETHING_ELSE", "1")
    assert anywhere.run().status == "ok"
    assert len(workers_so_far(anywhere)) == 2


def test_a_kept_worker_follows_the_working_directory(project, monkeypatch):
    project.kernel(python=PID)
    project.run()
    monkeypatch.chdir(project.write("other/pids", "").parent)
    assert project.run(kernel=str(project.root / "conf/kernel/k.yaml")).status == "ok"
    assert set((project.root / "other/pids").read_text().split()) == workers_so_far(project)


def test_a_kept_worker_that_has_died_is_replaced(project):
    project.kernel(python=PID)
    project.run()
    worker = psutil.Process(int(*workers_so_far(project)))
    worker.kill()
    wait_until(lambda: is_gone(worker))
    assert project.run().status == "ok"


def test_an_idle_worker_gives_its_memory_back(anywhere):
    anywhere.kernel(python=PID)
    anywhere.run()
    worker = psutil.Process(int(*workers_so_far(anywhere)))
    before = worker.memory_info().rss
    assert anywhere.run(size="16M", stream=True).status == "ok"
    one_buffer = 4 * 16 * 2**20
    assert worker.memory_info().rss - before < one_buffer


def test_an_idle_worker_dies_with_its_parent(project):
    project.kernel(python=PID)
    script = "import runner; runner.run(kernel='k', backend='emulator'); print(flush=True); input()"
    parent = project.spawn("-c", script, stdin=subprocess.PIPE)
    parent.stdout.readline()
    [worker] = parent.children()
    parent.kill()
    assert wait_until(lambda: is_gone(worker))


FROM_A_THREAD = """
import os, sys, threading, runner

def run():
    print(runner.run(kernel="k", backend="emulator").status[0], flush=True)

def after_main():
    threading.main_thread().join()
    run()

def in_a_thread():
    (thread := threading.Thread(target=run)).start()
    thread.join()

if sys.argv[1] == "unjoined":
    threading.Thread(target=after_main).start()
else:
    in_a_thread()
    if not os.fork():
        in_a_thread()
        os._exit(0)
    os.wait()
    in_a_thread()
"""


@pytest.mark.parametrize(("how", "runs"), [("unjoined", 1), ("forked", 3)])
def test_from_a_thread(project, how, runs):
    project.kernel()
    out, err = project.spawn("-c", FROM_A_THREAD, how).communicate(timeout=120)
    assert out.split() == ["ok"] * runs, err
