import os
import shutil
import subprocess
from pathlib import Path

import pytest

from runner.spec.errors import ConfigError
from runner.toolchain.cache import cached

FILLING = """
import sys
from runner.toolchain.cache import cached
for name in sys.argv[1:]:
    entry, _ = cached([name], lambda folder: (folder / "product").write_bytes(b"x" * 2**18) and [])
    print(entry, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entry_of(name):
    return cached([name], lambda folder: (folder / "product").write_text("whole") and [])[0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: (entry / "product").write_text("whale"),
        lambda entry: (entry / "product").unlink(),
        lambda entry: (entry / "read.json").write_text(""),
        lambda entry: (entry.parent / "read.json").write_text("[1]"),
        lambda entry: shutil.rmtree(entry) or entry.touch(),
        lambda entry: shutil.rmtree(entry.parent) or entry.parent.touch(),
    ],
)
def test_a_damaged_entry_is_rebuilt_and_a_whole_one_is_not(folder, damage):
    damage(entry_of("a"))
    assert (entry_of("a") / "product").read_text() == "whole"
    assert cached(["a"], lambda _: pytest.fail("it was compiled again"))[1] == 0


def test_a_run_outlives_damage_to_every_file(project, folder):
    project.kernel()
    command = ("-m", "runner", "kernel=k", "backend=emulator")
    assert project.spawn(*command).wait() == 0
    for file in filter(os.path.isfile, folder.glob("*/*/*")):
        os.truncate(file, file.stat().st_size // 2)
    assert project.spawn(*command).wait() == 0


def test_each_kind_of_host_has_its_own_entries(folder, monkeypatch):
    own = entry_of("a")
    monkeypatch.setattr("platform.machine", lambda: "another")
    assert entry_of("a") != own


def test_the_least_recently_used_go_but_none_that_is_in_use(project, folder, monkeypatch):
    monkeypatch.setenv("RUNNER_CACHE_LIMIT", "1.25MB")
    (foreign := folder / ("f" * 32)).mkdir(parents=True)

    def fill(*names):
        return project.spawn("-c", FILLING, *names, stdin=subprocess.PIPE).communicate()[0].split()

    running = project.spawn("-c", FILLING, "in use", stdin=subprocess.PIPE)
    in_use = running.stdout.readline().strip()
    used_again, stale, newer = fill("a", "b", "c")
    [_, newest] = fill("a", "d")
    assert [path for path in (in_use, used_again, stale, newer, newest, foreign) if not Path(path).exists()] == [stale]
    running.communicate()


def test_a_limit_that_is_no_size(folder, monkeypatch):
    monkeypatch.setenv("RUNNER_CACHE_LIMIT", "lots")
    with pytest.raises(ConfigError, match="RUNNER_CACHE_LIMIT=lots: write a number of bytes"):
        entry_of("a")


def test_a_cache_that_cannot_be_written_is_named_as_the_cause(project, folder):
    project.kernel()
    folder.write_text("")
    _, err = project.spawn("-m", "runner", "kernel=k", "backend=emulator").communicate()
    assert err.startswith("error: cannot write to the compile cache") and "nvcc" not in err
