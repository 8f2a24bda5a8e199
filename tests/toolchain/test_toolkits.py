"""Which toolkit is taken, and that each kind compiles, links and loads."""

import ctypes
import os
import shutil
from pathlib import Path

import pytest

from runner.backends.host import Library
from runner.spec.errors import ConfigError, Skipped
from runner.spec.hardware.device import Target
from runner.toolchain import toolkits
from runner.toolchain.nvcc import compile_build
from runner.toolchain.toolkits import choose_toolkit, wheel_root
from tests.support import DOUBLE, plans

HOST_PROGRAMS = "gcc g++ cc c++ as ld ld.gold nm c++filt sh rm git"
WITH_A_CALL = f"""{DOUBLE}
void run(const float* x, float* y, int n) {{ k<<<n, 1>>>(x, y, n); }}
int version() {{ int number; cudaRuntimeGetVersion(&number); return number; }}"""


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """It has a host compiler, and no toolkit but pip's."""
    (programs := tmp_path / "programs").mkdir()
    for path in filter(None, map(shutil.which, HOST_PROGRAMS.split())):
        (programs / Path(path).name).symlink_to(path)
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "nowhere"))
    monkeypatch.delenv("CUDA_PATH", raising=False)


@pytest.fixture
def installed(project, bare_machine, monkeypatch):
    """Makes a toolkit that can only describe itself, and has pip's be another."""

    def make(name, release, archs, *libraries, error=None):
        answers = {
            "--version": f"release {release}, V{release}.1",
            "--dryrun": f"#$ TOP={project.root / name}",
            "--list-gpu-code": archs,
        }
        cases = "".join(f"{asked}) echo '{answer}';;\n" for asked, answer in answers.items())
        cases += f"-ptx) echo '{error}'; exit 1;;\n" if error else ""
        project.write(f"{name}/bin/nvcc", f"#!/bin/sh\ncase $1 in\n{cases}esac\n").chmod(0o755)
        for library in libraries:
            project.write(f"{name}/lib/lib{library}.so.13", "")

    make("wheel", "13.0", "sm_75 sm_90 sm_120", "cufft")
    monkeypatch.setattr(toolkits, "wheel_root", lambda: project.root / "wheel")
    monkeypatch.setenv("CUDA_HOME", str(project.root / "own"))
    return make


def chosen(*arguments):
    return choose_toolkit(*arguments).nvcc.path.parent.parent.name


def test_an_installed_toolkit_is_preferred_where_it_suits(installed):
    installed("own", "12.4", "sm_70 sm_75 sm_90", "cublas")
    assert [chosen(Target(90, 13)), chosen(Target(90)), chosen(Target(70, 12))] == ["own"] * 3
    assert chosen(Target(120, 13)) == "wheel"
    assert [chosen(Target(90, 13), [name]) for name in ("cublas", "cufft", "m")] == ["own", "wheel", "own"]
    assert chosen(Target(90, 12), ["cufft"]) == "own"


def test_a_toolkit_that_is_too_old_for_glibc_gives_way(installed, monkeypatch):
    error = "/usr/include/bits/mathcalls.h(206): error: exception specification is incompatible"
    installed("own", "13.0", "sm_90", error=error)
    assert chosen(Target(90)) == "wheel"
    monkeypatch.setattr(toolkits, "wheel_root", lambda: None)
    assert chosen(Target(90)) == "own"


def test_when_none_suits_each_says_why(installed):
    installed("own", "11.8", "sm_75 sm_90")
    assert chosen(Target(90)) == "wheel"
    with pytest.raises(ConfigError, match=r"11\.8.*does not know sm_120; .*13\.0.*too new for a driver of CUDA 12"):
        choose_toolkit(Target(120, 12))


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (Target(70, 13), r"too new, and does not know sm_70.*: install a CUDA toolkit from 11\.2 up to 12\.x, and set"),
        (Target(90, 12), r"too new for a driver.*from 12\.0 up to 12\.x, and set CUDA_HOME; or update the driver"),
        (Target(121, 13), r"too old, and does not know sm_121.*from 12\.9 up to 13\.x"),
        (Target(120, 11), r"needs CUDA 12\.8 or later, so update the driver"),
    ],
)
def test_the_remedy_names_the_releases_that_would_do(installed, target, words):
    with pytest.raises(ConfigError, match=words):
        choose_toolkit(target)


def test_devices_and_a_sweep_give_the_same_one_message(project, installed, script, monkeypatch):
    for name, answer in {"count_gpus": (1, None), "compute_capability": 89, "cuda_version": 12040}.items():
        monkeypatch.setattr(f"runner.cli.commands.devices.{name}", lambda *_, answer=answer: answer)
    monkeypatch.setattr("runner.cli.commands.devices.driver_version", lambda: "550")
    monkeypatch.setattr("runner.cli.commands.devices._show_gpus", lambda: None)
    script(device={"cc": 89, "driver_major": 12})
    printed = project.cli("-m", "kernel=sum", "size=1,2")
    assert printed.code == 2 and not printed.out and printed.err.count("no nvcc suits") == 1
    assert printed.err.rpartition("): ")[2].strip() in project.cli("devices").out


def test_with_none_the_remedy_is_named(project, bare_machine, monkeypatch):
    monkeypatch.setattr(toolkits, "wheel_root", lambda: None)
    with pytest.raises(ConfigError, match=r"there is no nvcc: .*CUDA_HOME"):
        choose_toolkit(Target(90))


@pytest.mark.parametrize("kind", ["pip", "conda"])
def test_it_compiles_links_and_loads_a_call(project, bare_machine, monkeypatch, kind):
    root = wheel_root() if kind == "pip" else os.environ.get("TEST_CONDA_TOOLKIT")
    if not root:
        pytest.skip(f"this machine has no toolkit from {kind}")
    if kind == "conda":
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{root}/bin")
    assert str(choose_toolkit(Target(90)).nvcc.path) == f"{root}/bin/nvcc"
    project.kernel(WITH_A_CALL, steps=[{"call": "run", "args": ["x", "y", "n"]}], link=["cudart"])
    assert project.run().status == "ok"

    project.kernel(WITH_A_CALL, steps=[{"call": "version"}], link=["cudart"])
    library = Library(compile_build(plans("kernel=k")[0].build, Target(90, 13)).library)
    assert library.entry("version")(ctypes.c_void_p()) // 1000 == choose_toolkit(Target(90)).major


@pytest.mark.parametrize("source", ["#include <cublas_v2.h>\n", ""])
def test_a_library_that_is_lacking_names_the_extra(project, bare_machine, source):
    if not wheel_root() or choose_toolkit(Target(90)).library_file("cublas"):
        pytest.skip("this needs pip's toolkit without cuBLAS")
    project.kernel(source + WITH_A_CALL, steps=[{"call": "version"}], link=["cublas"])
    with pytest.raises(Skipped, match="lacks cuBLAS: the extra 'libraries'"):
        compile_build(plans("kernel=k")[0].build, Target(90, 13))
