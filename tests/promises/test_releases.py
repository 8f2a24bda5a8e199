"""What a release accepted and stored must keep working.

Each folder here holds a user's files, what their script printed under one release, and the store that this wrote,
with two of the H100's published rows added. release_1 is commit 2b75d1b. Never edit one: add another.
"""

import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import runner
from runner.results.row import point_id

RELEASES = sorted(Path(__file__).parent.glob("release_*"))


def rows_as_written(store):
    return [row for file in sorted(store.glob("2*.parquet")) for row in pq.ParquetFile(file).read().to_pylist()]


def plain(frame):
    return {row["run_id"]: row for row in pa.Table.from_pandas(frame).to_pylist()}


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_its_script_runs_and_its_store_opens_whole_beside_new_rows(project, release):
    shutil.copytree(release, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    old = rows_as_written(release / "store")

    out, err = project.spawn("script.py", "emulator").communicate()

    assert out == (release / "printed.txt").read_text(), err
    for frame in (runner.load("store"), pd.read_parquet("store")):
        rows = plain(frame)
        assert [{column: rows[row["run_id"]][column] for column in row} for row in old] == old
    new = [row for row in rows_as_written(project.root / "store") if row not in old]
    assert sorted(row["point_id"] for row in new) == sorted(row["point_id"] for row in old if not row["time_ms"])
    assert [point_id(row) for row in old] == [row["point_id"] for row in old]
    report = project.cli("report", "store", "--all", "--no-page")
    assert report.code == 0 and "sum_cub" in report.out and "too short to time well" in report.out


@pytest.mark.gpu
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_its_kernel_runs_on_a_gpu(on_gpu, release):
    shutil.copytree(release / "conf", on_gpu.root / "conf")
    assert [row.status for row in on_gpu.sweep(kernel="smooth", stream=[False, True])] == ["ok", "ok"]
