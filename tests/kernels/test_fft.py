"""Our own FFTs, on both backends."""

import pytest

from tests.support import PLAIN_INITS, assert_ok

PRECISIONS = {"fft": ["complex64", "complex128"], "rfft": ["float32", "float64"]}
RUNGS = ["fft_radix2", "fft_stockham"]
SHAPES = {
    "next to nothing": [1, 2, 4, "8x1", "1x1x16"],
    "one pass an axis": [2048, "4x8x2", "32x64"],
    "a long axis": ["32K", "2x32K", "2048x4", "2048x2x2"],
}


@pytest.mark.parametrize("name", RUNGS)
def test_the_plain_rungs(anywhere, name):
    sizes = [size for sizes in SHAPES.values() for size in sizes]
    assert_ok(*anywhere.sweep(kernel=name, dtype=PRECISIONS["fft"], size=sizes))


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("name", PRECISIONS)
def test_each_kind_of_plan(anywhere, name, shapes):
    assert_ok(*anywhere.sweep(kernel=name, dtype=PRECISIONS[name], size=SHAPES[shapes]))


@pytest.mark.parametrize("name", PRECISIONS)
def test_two_passes_in_one_launch(anywhere, name):
    sizes = ["32x32x64", "2048x32"]
    assert_ok(*anywhere.sweep(kernel=name, size=sizes, params={"lag_bytes": 32768}, sanitize=True))


def test_a_row_of_three_passes(anywhere):
    size = "8M" if anywhere.backend == "cuda" else "2M"
    assert_ok(anywhere.run(kernel="fft", size=size, params={"lag_bytes": 2**21}))


@pytest.mark.parametrize("name", PRECISIONS)
def test_larger_tiles_that_save_a_fourth_pass(anywhere, name):
    assert_ok(*anywhere.sweep(kernel=name, dtype=PRECISIONS[name], size=["2048x8x8", "2x2x16K"], sanitize=True))


@pytest.mark.parametrize("name", PRECISIONS)
def test_other_radices(anywhere, name):
    assert_ok(*anywhere.sweep(kernel=name, size="64x512", params={"values": [2, 8, 32]}))


def test_the_plain_rungs_pass_the_sanitizers(anywhere):
    assert_ok(*anywhere.sweep(kernel=RUNGS, size="4x1024", sanitize=True))


@pytest.mark.parametrize("name", [*RUNGS, *PRECISIONS])
def test_every_init(anywhere, name):
    assert_ok(*anywhere.sweep(kernel=name, size="32x64", init=PLAIN_INITS))


@pytest.mark.parametrize("name", [*RUNGS, *PRECISIONS])
def test_each_compiles_cleanly_and_passes_as_turing(project, name):
    row = project.run(kernel=name, size="2x16K", arch="sm_75")
    assert_ok(row)
    assert not row.warnings


def test_other_sides_are_skipped(project):
    rows = project.sweep(kernel=[*RUNGS, *PRECISIONS], size="4x12")
    assert [(row.status, "powers of two" in row.message) for row in rows] == [("skipped", True)] * 4
