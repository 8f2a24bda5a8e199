"""A built-in kernel with one small fault must not pass."""

import shutil

import pandas as pd
import pytest

from tests.support import ROOT

MUTANTS = {
    "sort_8": ("sort_8/sort_8.cu", "warp_inclusive_scan(own) - own;", "warp_inclusive_scan(own) - own + 1;"),
    "sum": ("sum/reduce.cuh", "thread < n % SIZE ?", "thread + 1 < n % SIZE ?"),
    "gemm": ("gemm/gemm.cu", "left > 0;", "left >= TILE_K;"),
    "sort_8_pairs": ("sort_8_pairs/sort_8_pairs.cu", "warp_id() * WARP * ITEMS", "(warp_id() ^ 1) * WARP * ITEMS"),
}


@pytest.mark.parametrize("name", MUTANTS)
def test_mutant_is_wrong_and_gets_no_time(anywhere, name):
    file, right, wrong = MUTANTS[name]
    for folder in ("conf", "kernels"):
        shutil.copytree(ROOT / folder, anywhere.root / folder)
    source = anywhere.root / "kernels" / file
    assert right in source.read_text()
    source.write_text(source.read_text().replace(right, wrong))

    printed = anywhere.cli(f"kernel={name}", f"size={33 if name == 'gemm' else 1023}", f"backend={anywhere.backend}")

    assert printed.code == 1
    assert "wrong" in printed.out and "values differ" in printed.out
    [row] = pd.read_parquet("outputs").itertuples()
    assert row.status == "wrong" and pd.isna(row.time_ms)
