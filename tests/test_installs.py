"""Installed outside the checkout. The dependencies are this interpreter's, so nothing is downloaded."""

import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from tests.support import ROOT

PACKAGED = ("runner", "conf", "kernels", "experiments", "pyproject.toml", "README.md", "LICENSE", ".gitignore")
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    call(*PIP, "wheel", *OFFLINE, "--wheel-dir", source / "dist", source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    call("git", "init", cwd=source)
    call("git", "add", ".", cwd=source)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    call("git", *identity, "commit", "--no-verify", "-m", "Snapshot", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_installed_package_runs_built_in_and_own_kernels(project, tmp_path_factory, package):
    pytest.importorskip("hatchling")
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in PACKAGED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    call(*PIP, "install", *OFFLINE, "--target", site, package(source))
    shutil.rmtree(source)
    assert sorted(path.name for path in site.iterdir() if not path.name.endswith("dist-info")) == ["runner"]
    project.kernel()
    project.write("experiments/mine.yaml", "sweep: {kernel: [k], size: [1, 2]}")

    def python(*arguments):
        paths = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
        return call(sys.executable, *arguments, env=os.environ | {"PYTHONPATH": paths})

    assert python("-c", "import runner; print(runner.__file__)").startswith(str(site))
    python("-m", "runner", "kernel=sort_8", "size=1M", "stream=true")
    python("-m", "runner", "experiment=mine")
    python("-m", "runner", "new", "fresh")
    python("-m", "runner", "report")
    assert list(pd.read_parquet("outputs").status) == ["ok"] * 3
