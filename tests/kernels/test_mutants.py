"""A built-in kernel with one small fault must not pass."""

import shutil

import pandas as pd
import pytest

from tests.support import ROOT

MUTANTS = {
    "sort_8": ("sort_8/sort_8.cu", "warp_inclusive_scan(own) - own;", "warp_inclusive_scan(own) - own + 1;"),
    "sum": ("sum/reduce.cuh", "thread < n % SIZE ?", "thread + 1 < n % SIZE ?"),
    "gemm": ("gemm/gemm*.cu*", "left > 0;", "left >= TILE_K;"),
    "sort_8_pairs": ("sort_8_pairs/sort_8_pairs.cu", "+ bin.earlier - here;", "+ bin.earlier - here + (key == 7);"),
}


@pytest.mark.parametrize("name", MUTANTS)
def test_mutant_is_wrong_and_gets_no_time(anywhere, name):
    file, right, wrong = MUTANTS[name]
    for folder in ("conf", "kernels"):
        shutil.copytree(ROOT / folder, anywhere.root / folder)
    sources = [source for source in (anywhere.root / "kernels").glob(file) if right in source.read_text()]
    assert sources
    for source in sources:
        source.write_text(source.read_text().replace(right, wrong))

    printed = anywhere.cli(f"kernel={name}", f"size={33 if name == 'gemm' else 1023}", f"backend={anywhere.backend}")

    assert printed.code == 1
    assert "wrong" in printed.out and "values differ" in printed.out
    [row] = pd.read_parquet("outputs").itertuples()
    assert row.status == "wrong" and pd.isna(row.time_ms)


def test_pairs_stay_stable_when_atomics_are_served_in_another_order(anywhere):
    for folder in ("conf", "kernels"):
        shutil.copytree(ROOT / folder, anywhere.root / folder)
    source = anywhere.root / "kernels/sort_8_pairs/ranking.cuh"
    in_order, text = "seen + count_lower(lanes)", source.read_text()
    assert in_order in text
    source.write_text(text.replace(in_order, "seen + __popc(lanes) - 1 - count_lower(lanes)"))

    assert anywhere.run(kernel="sort_8_pairs", size=50_021, init="skewed").status == "ok"
