"""A compile that nobody waits for any more ends, with every process of it, and leaves nothing in the cache."""

from concurrent.futures import CancelledError
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from runner.spec.errors import Invalid
from runner.toolchain.cache import cached
from runner.toolchain.compilers import Compiler
from runner.toolchain.pool import CompilePool
from tests.support import is_gone, wait_until

SHELL = Compiler(Path("/bin/sh"), "any")


def compiled_by(script, recipe):
    def compile_into(folder):
        SHELL.run(["-c", script], folder)
        return []

    return cached([str(recipe)], compile_into)[0]


@pytest.fixture
def endless(tmp_path, monkeypatch):
    """A compile under way, its pool, and the process that its compiler started."""
    monkeypatch.setenv("RUNNER_CACHE_DIR", str(tmp_path / "cache"))
    noted = tmp_path / "pid"
    with closing(CompilePool(1)) as pool:
        compiling = pool.submit(compiled_by, f"sleep 1000 & echo $! > {noted}; wait", tmp_path)
        yield compiling, pool, psutil.Process(int(wait_until(lambda: noted.exists() and noted.read_text())))


def test_closing_stops_a_compile_and_the_next_starts_afresh(endless, tmp_path):
    compiling, pool, step = endless
    pool.close()
    assert isinstance(compiling.exception(120), CancelledError)
    wait_until(lambda: is_gone(step))
    entry = compiled_by("sleep 0.3; echo whole > product", tmp_path)
    assert (entry / "product").read_text() == "whole\n" and not list(entry.parent.glob("partial-*"))


def test_a_widened_pool_starts_what_waits(endless):
    compiling, pool, _ = endless
    waiting = pool.submit(abs, -1)
    assert not waiting.running() and not waiting.done()
    pool.widen(1)
    assert waiting.result(120) == 1 and compiling.running()


def test_closing_stops_the_wait_for_anothers_compile_but_not_that_compile(endless, tmp_path):
    compiling, _, step = endless
    with closing(CompilePool(1)) as other:
        waiting = other.submit(compiled_by, "true", tmp_path)
        wait_until(waiting.running)
    assert isinstance(waiting.exception(120), CancelledError)
    assert compiling.running() and not is_gone(step)


def test_a_compiler_that_never_ends_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr("runner.toolchain.compilers._COMPILE_LIMIT_S", 0.2)
    with pytest.raises(Invalid, match="did not finish"):
        SHELL.run(["-c", "sleep 1000"], tmp_path)
