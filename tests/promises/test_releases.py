"""What a release accepted and stored must keep working.

Each folder here holds a user's files, what their script printed under one release, and the store that this wrote,
with two of the H100's published rows added. release_1 is commit 2b75d1b, and release_2 is 13c72b2.
Never edit one: add another.
"""

import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import runner
from runner.results.row import point_id
from tests.support import needs

FIRST, *LATER = sorted(Path(__file__).parent.glob("release_*"))
WITH_TORCH = [pytest.param(release, marks=needs("torch")) for release in LATER]


def rows_as_written(store):
    return [row for file in sorted(store.glob("2*.parquet")) for row in pq.ParquetFile(file).read().to_pylist()]


def plain(frame):
    return {row["run_id"]: row for row in pa.Table.from_pandas(frame).to_pylist()}


@pytest.mark.parametrize("release", [FIRST, *WITH_TORCH], ids=lambda path: path.name)
def test_its_script_runs_and_its_store_opens_whole_beside_new_rows(project, release):
    shutil.copytree(release, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    old = rows_as_written(release / "store")

    out, err = project.spawn("script.py", "emulator").communicate()

    printed, resized = (release / "printed.txt").read_text(), set()
    if release == FIRST:
        # A break in the changelog: its experiment's two sizes now hold on the emulator, where they became one of 64K.
        printed, resized = printed.replace("['5', 'unchanged']", "['7', 'unchanged']"), {1024, 2048, 2**16}
        # And another: the kernel that a call launches is now listed after it.
        printed = printed.replace("'count', ", "'count', 'count_positive', ")
    assert out == printed, err
    for frame in (runner.load("store"), pd.read_parquet("store")):
        rows = plain(frame)
        assert [{column: rows[row["run_id"]][column] for column in row} for row in old] == old
    new = [row for row in rows_as_written(project.root / "store") if row not in old]
    before, after = (
        sorted(row["point_id"] for row in rows if not row["time_ms"] and row["size"] not in resized)
        for rows in (old, new)
    )
    assert before == after
    assert [point_id(row) for row in old] == [row["point_id"] for row in old]
    report = project.cli("report", "store", "--all", "--no-page")
    assert report.code == 0 and "sum_cub" in report.out and "too short to time well" in report.out


@pytest.mark.gpu
def test_the_first_ones_kernel_runs_on_a_gpu(on_gpu):
    shutil.copytree(FIRST / "conf", on_gpu.root / "conf")
    assert [row.status for row in on_gpu.sweep(kernel="smooth", stream=[False, True])] == ["ok", "ok"]


@pytest.mark.gpu
@pytest.mark.parametrize("release", WITH_TORCH, ids=lambda path: path.name)
def test_a_later_ones_script_prints_the_same_on_a_gpu(project, release):
    shutil.copytree(release, project.root, dirs_exist_ok=True)
    out, err = project.spawn("script.py", "cuda").communicate()
    assert out == (release / "printed.txt").read_text(), err
