"""Against a real Slurm of one node, which runs from a scratch folder and talks to itself on loopback."""

import os
import pwd
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

from runner.sweep import slurm as arrays
from tests.support import INDEX, ROOT, SIGNATURE, find_program, wait_until

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif(os.geteuid() == 0, reason="as root, Slurm's daemons could signal any process of the machine"),
]

CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=ALL Default=YES State=UP
"""
ON_SLURM = ("-m", "hydra/launcher=submitit_slurm", "kernel=k", "backend=emulator")
ENDLESS = "import time\ndef reference(x):\n    open('running', 'w').close()\n    time.sleep(600)"


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def cluster():
    pytest.importorskip("submitit")
    with ExitStack() as running:
        # Short, since a socket's path has room for about a hundred bytes.
        home = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        environment = running.enter_context(pytest.MonkeyPatch.context())
        environment.setenv("SLURM_CONF", str(home / "slurm.conf"))
        environment.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        host, user = socket.gethostname().partition(".")[0], pwd.getpwuid(os.geteuid()).pw_name
        (home / "slurm.conf").write_text(CONF.format(host=host, user=user, home=home, ports=free_ports()))
        (home / "munge.key").write_bytes(os.urandom(64))
        (home / "munge.key").chmod(0o600)

        def start(name, *arguments):
            log = running.enter_context((home / f"{name}.log").open("w"))
            daemon = subprocess.Popen([find_program(name), *arguments], stdout=log, stderr=log)
            running.callback(daemon.wait)
            running.callback(daemon.terminate)

        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        wait_until((home / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: slurm("sinfo", "-h", "-o", "%T") == "idle")
        yield
        slurm("scancel", "--partition=main")
        wait_until(lambda: not slurm("squeue", "-h"))


def test_an_array_fills_one_folder_and_resumes(project):
    project.kernel(f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = (n == 3 ? 3 : 2) * x[i]; }}")
    printed = project.cli(*ON_SLURM, "size=range(1,8)", "points_per_task=3", "hydra.launcher.timeout_min=5")

    assert printed.code == 1, printed.err
    assert "(3 tasks)" in printed.out and "6 ok, 1 wrong" in printed.out
    frame = pd.read_parquet("outputs")
    assert sorted(frame["size"]) == list(range(1, 8)) and frame.sweep_id.nunique() == 1

    resumed = project.cli(*ON_SLURM, "size=1,2,9", "resume=true")
    assert resumed.code == 0 and "3 ok (2 of them from earlier runs)" in resumed.out
    assert len(pd.read_parquet("outputs")) == 8


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this node has a GPU")
def test_a_task_with_no_gpu_does_not_fall_back_to_the_emulator(project):
    project.kernel()
    printed = project.cli(*ON_SLURM, "backend=auto", "hydra.launcher.gpus_per_node=0")
    assert printed.code == 2 and "no NVIDIA GPU is visible" in printed.err


def test_slurms_refusal_is_passed_on(project):
    project.kernel()
    printed = project.cli(*ON_SLURM, "hydra.launcher.partition=nowhere")
    assert printed.code == 2 and "nowhere" in printed.err and "Traceback" not in printed.err


def test_ctrl_c_cancels_the_array(project):
    project.kernel(python=ENDLESS)
    process = project.spawn("-m", "runner", *ON_SLURM, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until((project.root / "running").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert wait_until(lambda: not slurm("squeue", "-h"))


def test_a_requeued_task_stores_no_row_twice(project):
    preempted_once = """
        import glob, os, signal, time
        def reference(x, n):
            if n == 3 and not os.path.exists("preempted"):
                while not glob.glob("outputs/2*.parquet"):
                    time.sleep(0.05)
                open("preempted", "w").close()
                os.kill(int(os.environ["SLURM_TASK_PID"]), signal.SIGUSR2)
                time.sleep(600)
            return 2 * x
    """
    project.kernel(python=preempted_once)
    process = project.spawn("-m", "runner", *ON_SLURM, "size=1,2,3,4")
    wait_until((project.root / "preempted").exists)
    job = wait_until(lambda: slurm("squeue", "-h", "-t", "PENDING", "-o", "%i"))
    # Slurm would keep it waiting for two minutes, and kills one that starts in the second in which it was requeued.
    slurm("scontrol", "update", f"jobid={job}", "starttime=now+2")
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0 and "4 ok" in out, err
    assert sorted(pd.read_parquet("outputs")["size"]) == [1, 2, 3, 4]


def test_a_task_that_is_killed_is_reported(project, monkeypatch):
    array = pytest.importorskip("runner.sweep.slurm")
    monkeypatch.setattr(array, "_ASK_SLURM_EVERY_S", 0)
    monkeypatch.setattr(array, "_LATE_FILES_S", 0)
    killed_at_size_2 = """
        import os, signal
        def reference(x, n):
            if n == 2:
                os.kill(int(os.environ["SLURM_TASK_PID"]), signal.SIGKILL)
            return 2 * x
    """
    project.kernel(python=killed_at_size_2)
    printed = project.cli(*ON_SLURM, "size=1,2", "points_per_task=1")
    assert printed.code == 1 and "_1 was cancelled or killed" in printed.err
    assert "1 of 2 points did not run" in printed.out


def test_the_users_squeue_filters_do_not_hide_a_live_array(project, monkeypatch):
    project.kernel(python="import time\ntime.sleep(3)\ndef reference(x): return 2 * x")
    monkeypatch.setenv("SQUEUE_STATES", "SUSPENDED")
    for name in ("_ASK_SLURM_EVERY_S", "_LATE_FILES_S"):
        monkeypatch.setattr(arrays, name, 0)
    printed = project.cli(*ON_SLURM)
    assert printed.code == 0, printed.err
