import os
import pty
import subprocess

import pandas as pd
import pytest

from runner.config.folders import BUILT_IN_CONF, names_in
from runner.spec.settings import KEYS
from tests.support import INDEX, SIGNATURE

WRONG_AT_BUG_1 = f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = (BUG == 1 ? 3 : 2) * x[i]; }}"


def test_the_main_job_and_its_sweep(anywhere):
    backend = f"backend={anywhere.backend}"
    one = anywhere.cli("kernel=sort_8", "size=64K", "stream=true", backend)
    several = anywhere.cli("-m", "block=256,512,1024", "size=64K", backend)
    assert (one.code, several.code) == (0, 0)
    assert "exact match" in one.out and "3 ok; saved to outputs/" in several.out
    frame = pd.read_parquet("outputs")
    assert sorted(frame.block[~frame.stream]) == [256, 512, 1024] and frame.sweep_id.nunique() == 2


def test_the_program_itself_resumes_and_leaves_pandas_to_the_reference(project):
    project.kernel(python="import pandas\ndef reference(x): return pandas.Series(x).mul(2).to_numpy()")
    for expected in ("saved to", "already in"):
        out, err = project.spawn("-m", "runner", "kernel=k", "backend=emulator", "resume=true").communicate()
        assert "exact match" in out and expected in out, err


def test_help_has_every_key_in_plain_text(project):
    out, _ = project.spawn("-m", "runner", "--help").communicate()
    assert all(f"\n  {key}=" in out for key in (*KEYS, "params.NAME"))
    assert "timing.l2=cold" in out and "[4096,2048]" in out and "`" not in out and ".md" not in out


def test_exit_codes(project):
    project.kernel(WRONG_AT_BUG_1)
    codes = [project.cli("-m", "kernel=k", "backend=emulator", word).code for word in ("params.bug=0,1", "block=2048")]
    assert codes == [1, 2]
    assert project.cli("-m", "kernel=k", "backend=emulator", "block=256,2048").code == 0


def test_list_shows_built_in_and_own_kernels_and_survives_a_bad_one(project):
    project.kernel(name="mine", about="[bold]as typed[/bold]")
    project.write("conf/kernel/faulty.yaml", "sorce: x.cu")
    printed = project.cli("list")
    for name in (*names_in(BUILT_IN_CONF, "kernel"), *names_in(BUILT_IN_CONF, "experiment")):
        assert name in printed.out
    assert "[bold]as typed[/bold]" in printed.out and "faulty" in printed.out + printed.err


def test_devices_names_each_tool(project):
    printed = project.cli("devices")
    assert printed.code == 0
    assert all(tool in printed.out for tool in ("driver", "nvcc", "PyCUDA", "host compiler"))


@pytest.mark.gpu
def test_devices_describes_the_gpu(project):
    out = project.cli("devices").out
    assert all(line in out for line in ("compute capability", "bus width", "peak bandwidth", "peak FP64"))


def test_new_writes_a_working_kernel_and_overwrites_nothing(anywhere):
    assert anywhere.cli("new", "my-exp").code == 0
    assert anywhere.run(kernel="my-exp", size=1001).status == "ok"
    source = anywhere.write("kernels/my-exp/my-exp.cu", "// my work")
    (anywhere.root / "conf/kernel/my-exp.yaml").unlink()

    again = anywhere.cli("new", "my-exp")

    assert again.code == 2 and "nothing was written" in again.err
    assert source.read_text() == "// my work" and not (anywhere.root / "conf/kernel/my-exp.yaml").exists()
    assert anywhere.cli("new", "../up").code == 2


def test_an_output_that_is_a_file_is_refused_before_anything_runs(project):
    project.write("taken", "mine")
    printed = project.cli("output=taken/results")
    assert printed.code == 2 and "is a file" in printed.err


def test_a_terminal_gets_a_bar_and_only_the_failures(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    project.kernel(WRONG_AT_BUG_1)
    ours, theirs = pty.openpty()
    process = project.spawn("-m", "runner", "-m", "kernel=k", "backend=emulator", "params.bug=0,1,2", stdout=theirs)
    os.close(theirs)
    shown = b""
    while chunk := _read(ours):
        shown += chunk
    assert process.wait() == 1
    assert b"/3 points" in shown and b"left" in shown
    assert b"[2/3]" in shown and b"[1/3]" not in shown


def _read(terminal):
    try:
        return os.read(terminal, 4096)
    except OSError:
        return b""


def test_a_reader_that_leaves_early_causes_no_traceback(project):
    process = project.spawn("-m", "runner", "list", stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.stderr.read() == "" and process.wait() == 141
