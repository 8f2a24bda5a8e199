"""A built-in kernel with one small fault must not pass."""

import shutil

import pandas as pd
import pytest

from tests.support import ROOT

DIFFER = "values differ"
# The kernel, the file, the right text, the wrong text, and what the emulator says of it.
MUTANTS = {
    "scan": ("sort_8", "sort_8/sort_8.cu", "scan(own) - own;", "scan(own) - own + 1;", DIFFER),
    "tail": ("sum", "sum/reduce.cuh", "thread < n % SIZE ?", "thread + 1 < n % SIZE ?", DIFFER),
    "last slice": ("gemm", "gemm/gemm_tensor.cuh", "left > 0;", "left >= TILE_K;", DIFFER),
    "fragment": ("gemm", "gemm/gemm_tensor.cuh", "{%8, %9}", "{%9, %8}", DIFFER),
    "place": ("sort_8_pairs", "sort_8_pairs/segment.cuh", "= place - first;", "= place - first + (key == 7);", "race"),
}


def mutate(project, file, right, wrong):
    for folder in ("conf", "kernels"):
        shutil.copytree(ROOT / folder, project.root / folder)
    source = project.root / "kernels" / file
    assert right in source.read_text()
    source.write_text(source.read_text().replace(right, wrong))


@pytest.mark.parametrize("mutant", MUTANTS)
def test_mutant_is_wrong_and_gets_no_time(anywhere, mutant):
    name, *change, finding = MUTANTS[mutant]
    mutate(anywhere, *change)

    printed = anywhere.cli(f"kernel={name}", f"size={33 if name == 'gemm' else 1023}", f"backend={anywhere.backend}")

    assert printed.code == 1
    assert "wrong" in printed.out and (finding if anywhere.backend == "emulator" else DIFFER) in printed.out
    [row] = pd.read_parquet("outputs").itertuples()
    assert row.status == "wrong" and pd.isna(row.time_ms)


def test_gemm_that_waits_for_too_few_copies_is_wrong(project):
    """A GPU mostly gets away with it."""
    mutate(project, "gemm/gemm_tensor.cuh", "wait_for_copies<STAGES - 2>", "wait_for_copies<STAGES - 1>")
    row = project.run(kernel="gemm", size=33)
    assert row.status == "wrong" and "before waiting for the asynchronous copy" in row.message


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("pipeline.release(2)", "pipeline.release(2); if (false) {}", None),
        ("wait_for_products<1>()", "wait_for_products<2>()", "wgmma.cuh"),
    ],
    ids=["its twin", "a slice that is released while it is read"],
)
def test_wgmma_holds_its_factors_until_it_is_waited_for(project, right, wrong, words):
    mutate(project, "gemm/hopper/gemm_wgmma.cuh", right, wrong)
    row = project.run(kernel="gemm_wgmma", dtype="f16", size="8x8x1024")
    assert row.status == ("wrong" if words else "ok") and (words or "") in (row.message or ""), row.message


@pytest.mark.parametrize("name", ["fft", "rfft"])
def test_a_pass_that_does_not_wait_for_its_chunk_is_wrong(project, name):
    """test_fft.py has the twin."""
    mutate(project, "fft/passes/launches.cuh", "arrived < Leader::TILES;", "false;")
    row = project.run(kernel=name, size="32x32x64", params={"lag_bytes": 32768})
    assert row.status == "wrong" and "race" in row.message, row.message


def test_pairs_stay_stable_when_atomics_are_served_in_another_order(anywhere):
    mutate(
        anywhere,
        "sort_8_pairs/ranking.cuh",
        "seen + count_lower(lanes)",
        "seen + __popc(lanes) - 1 - count_lower(lanes)",
    )
    assert anywhere.run(kernel="sort_8_pairs", size=150_021, init="skewed").status == "ok"
