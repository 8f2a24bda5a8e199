"""A machine that cannot run a kernel is told what it needs, in one line."""

import logging
import subprocess

import pytest

import runner
from runner import api
from tests.support import needs, store_rows, stored_row

AS_ANOTHER_SYSTEM = """
import runpy, sys
if sys.argv[1] == "win32":
    sys.modules["fcntl"] = None
import concurrent.futures.thread, pandas, psutil, pyarrow.parquet
sys.platform = sys.argv.pop(1)
runpy.run_module("runner", run_name="__main__")
"""
OLD_DRIVER = """
int cuInit(int flags) { return 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDriverGetVersion(int* version) { return *version = 11020, 0; }
"""


def one_line(process):
    _, err = process.communicate()
    assert process.returncode == 2 and len(err.splitlines()) == 1, err
    return err


def test_windows_and_macos(project):
    assert "WSL" in one_line(project.spawn("-c", AS_ANOTHER_SYSTEM, "win32", "report"))
    assert "Linux container" in one_line(project.spawn("-c", AS_ANOTHER_SYSTEM, "darwin", "kernel=sum"))
    store_rows("outputs", [stored_row()])
    assert "1 ok" in project.spawn("-c", AS_ANOTHER_SYSTEM, "darwin", "report", "--no-page").communicate()[0]


def test_a_driver_of_cuda_11(project, monkeypatch):
    subprocess.run(["gcc", "-shared", "-fPIC", "-x", "c", "-", "-olibcuda.so.1"], input=OLD_DRIVER.encode(), check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(project.root))
    for command in ("kernel=sum", "install-pycuda"):
        assert "takes only CUDA 11.2: update it to 525" in one_line(project.spawn("-m", "runner", command))
    assert "update it to 525" in project.spawn("-m", "runner", "devices").communicate()[0]


@pytest.mark.parametrize("library", ["torch", pytest.param("triton", marks=needs("torch"))])
def test_a_library_that_is_too_old(project, monkeypatch, library):
    project.write(f"site/{library}/__init__.py", "__version__ = '2.1.0+cu118'")
    project.write(f"site/{library}-2.1.0.dist-info/METADATA", "")
    monkeypatch.syspath_prepend("site")
    project.python_kernel(f"import {library}")
    for row in project.sweep(size=[1, 2]):
        assert row.status == "skipped" and f"{library} 2.1.0+cu118 is too old: the runner needs" in row.message


def test_python_calls_say_once_that_there_is_no_gpu(project, monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    project.kernel()
    api._log_once.cache_clear()
    with caplog.at_level(logging.WARNING):
        assert [runner.run(kernel="k").status[0] for _ in range(2)] == ["ok", "ok"]
    assert caplog.text.count("no NVIDIA GPU") == 1


def test_a_tilde_is_the_home_folder(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root / "home"))
    project.kernel()
    assert project.run(output="~/res").status == "ok"
    assert project.cli("report", "~/res", "--out=~/page").code == project.cli("compare", "~/res", "~/res").code == 0
    assert (project.root / "home/page/index.html").exists() and not (project.root / "~").exists()


@pytest.mark.parametrize("name", ["k", "k.YAML", "conf/kernel/k.YAML", "./conf/kernel/k"])
def test_a_suffix_in_capitals(project, name):
    project.kernel()
    (file := project.root / "conf/kernel/k.yaml").rename(file.with_suffix(".YAML"))
    project.write("experiments/mine.Yml", f"kernel: {name}")
    assert project.run(kernel=name).status == runner.run(experiment="mine", backend="emulator").status[0] == "ok"
    assert project.cli("new", "k").code == 2
