import json
import os
import shutil

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from runner.backends.cuda.driver import count_gpus
from runner.files.digests import digest
from runner.worker import process
from tests import forked_worker
from tests.support import KEPT, SLURM_PROGRAMS, Project, find_browser, find_program

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    missing = {
        "gpu": not count_gpus()[0],
        "slurm": not all(map(find_program, SLURM_PROGRAMS)),
        "browser": not find_browser(),
    }
    for item in items:
        for need, is_missing in missing.items():
            if is_missing and item.get_closest_marker(need):
                item.add_marker(pytest.mark.skip(reason=f"this machine has no {need}"))


@pytest.fixture(scope="session", autouse=True)
def compile_cache(tmp_path_factory):
    """One cache for all of xdist's processes and for later runs, and not the user's own."""
    KEPT.mkdir(mode=0o700, exist_ok=True)
    os.environ.setdefault("RUNNER_CACHE_DIR", str(KEPT / "compiled"))
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(KEPT / "inductor"))
    # No test judges speed, so xdist's processes need not take turns on the GPU.
    os.environ["RUNNER_LOCK_DIR"] = str(tmp_path_factory.getbasetemp())
    # The cores are busy already, and each worker's BLAS threads would spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def tmp_path(request):
    """Empty, and at the same path in every run of this test, since a source's path is part of the cache's key."""
    folder = KEPT / "projects" / digest([request.node.nodeid])[:12]
    with FileLock(folder.with_suffix(".lock")):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        yield folder


@pytest.fixture(autouse=True)
def quick_workers(request, monkeypatch):
    """The tests of the worker itself, and those on a GPU, start it as a user's run does."""
    if request.path.parent.name != "worker" and not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr("runner.worker.process.subprocess", forked_worker.STAND_IN)
    yield
    process.dismiss_all()


@pytest.fixture(params=["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return request.param


@pytest.fixture
def project(tmp_path, monkeypatch, capfd):
    """An empty working directory, in which runs use the emulator."""
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, "emulator", capfd)


@pytest.fixture
def anywhere(project, backend):
    """The same, once for each backend."""
    project.backend = backend
    return project


@pytest.fixture
def script(project, monkeypatch):
    """Gives the project's emulator the meters of scripted_worker.py. Calling it sets their script."""

    def play(**script):
        monkeypatch.setenv("SCRIPT", json.dumps(script))

    monkeypatch.setattr("runner.worker.process._MODULE", "tests.scripted_worker")
    play()
    return play


@pytest.fixture(params=["scripted", pytest.param("cuda", marks=pytest.mark.gpu)])
def timed(request, project):
    """A project whose rows have times: from a script, and from a GPU."""
    if request.param == "scripted":
        request.getfixturevalue("script")
    else:
        project.backend = "cuda"
    return project


@pytest.fixture
def on_gpu(project):
    project.backend = "cuda"
    return project
