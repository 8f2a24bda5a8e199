import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import runner
from runner.results import store
from runner.results.folder import COLUMNS_FILE
from runner.results.row import point_id
from runner.results.schema import SCHEMA
from runner.results.statistics import estimate
from tests.support import store_rows, stored_row, wait_until

WRITING = """
import itertools, sys
from runner.results import store
from tests.support import store_rows, stored_row
store.ROWS_PER_FILE = 7
for seed in itertools.count():
    store_rows('outputs', [stored_row(tag=sys.argv[1], seed=seed)])
    print(seed, flush=True)
"""


def row_files(folder):
    return sorted(folder.glob("2*.parquet"))


def test_pandas_sees_every_writers_columns_whatever_their_types(tmp_path):
    store_rows(tmp_path, [stored_row(time_ms=None, param_a=1)])
    store_rows(tmp_path, [stored_row(tag="t", param_a=2.5, param_b=3)])
    store_rows(tmp_path, [stored_row(param_b="wide", param_c=True)])

    for frame in (pd.read_parquet(tmp_path), runner.load(tmp_path)):
        assert set(frame.columns) == {*SCHEMA.names, "param_a", "param_b", "param_c"}
        assert sorted(frame.param_a.dropna()) == [1, 2.5]
        assert sorted(frame.param_b.dropna()) == ["3", "wide"]
        assert len(frame) == 3


def test_a_file_holds_a_thousand_rows_at_most(tmp_path):
    writer = store.Writer(tmp_path, "abc")
    for start in range(0, 2100, 700):
        writer.append([stored_row(seed=seed) for seed in range(start, start + 700)])
    assert [len(store.read_file(file)) for file in row_files(tmp_path)] == [1000, 1000, 100]
    assert list(pd.read_parquet(tmp_path).seed) == list(range(2100))


def test_single_runs_share_files_but_no_value_changes_its_type(tmp_path):
    for seed in range(12):
        store_rows(tmp_path, [stored_row(seed=seed, param_a="word" if seed % 2 else seed)])
    held = sorted((store.read_file(file)["param_a"].to_pylist() for file in row_files(tmp_path)), key=str)
    assert held == [["word"] * 6, [0, 2, 4, 6, 8, 10]]
    assert sorted(pd.read_parquet(tmp_path).seed) == list(range(12))


def test_a_copy_is_not_added_to_so_two_stores_can_be_joined_again(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    store_rows(here, [stored_row(seed=0)])
    shutil.copytree(here, there)
    store_rows(here, [stored_row(seed=1)])
    store_rows(there, [stored_row(seed=2)])
    shutil.copytree(here, there, dirs_exist_ok=True)
    assert sorted(pd.read_parquet(there).seed) == [0, 1, 2]


def test_a_damaged_file_is_left_as_it_is(tmp_path):
    store_rows(tmp_path, [stored_row(seed=0)])
    [file] = row_files(tmp_path)
    file.write_bytes(b"damaged")
    store_rows(tmp_path, [stored_row(seed=1)])
    assert file.read_bytes() == b"damaged" and len(row_files(tmp_path)) == 2


def test_no_row_is_missed_or_doubled_by_a_reader_or_after_a_kill(project):
    store_rows("outputs", [stored_row(tag="first")])
    writers = {tag: project.spawn("-c", WRITING, tag) for tag in "ab"}

    def counts():
        seeds = pd.read_parquet("outputs").groupby("tag").seed
        assert all(own.is_unique for _, own in seeds)
        return seeds.count()

    try:
        wait_until(lambda: len(found := counts()) == 3 and found[["a", "b"]].min() > 25)
    finally:
        for writer in writers.values():
            writer.kill()
    reported = {tag: len(writer.communicate()[0].split()) for tag, writer in writers.items()}
    store_rows("outputs", [stored_row(tag="last")])
    assert all(counts()[tag] in (count, count + 1) for tag, count in reported.items())


@pytest.mark.parametrize("with_columns_file", [False, True])
@pytest.mark.parametrize("rows", [1, 20])
def test_the_next_run_takes_in_the_columns_of_copied_files(tmp_path, monkeypatch, with_columns_file, rows):
    monkeypatch.setattr(store, "ROWS_PER_FILE", 1)
    here, there = tmp_path / "here", tmp_path / "there"
    store_rows(there, [stored_row(param_theirs=7)])
    store_rows(here, [stored_row(param_ours=5)] * rows)
    store_rows(here, [stored_row()])
    for file in there.glob("*.parquet" if with_columns_file else "2*"):
        shutil.copy2(file, here)
    store_rows(here, [stored_row()])
    frame = pd.read_parquet(here)
    assert (frame.param_theirs.sum(), frame.param_ours.sum()) == (7, 5 * rows)


def test_the_folder_opens_at_any_moment_while_several_write(tmp_path):
    store_rows(tmp_path, [stored_row()])

    def write(name):
        writer = store.Writer(tmp_path, name)
        for seed in range(15):
            writer.append([stored_row(seed=seed, **{f"param_{name}{seed // 5}": 1})])

    with ThreadPoolExecutor() as threads:
        writing = [threads.submit(write, name) for name in "abc"]
        while not all(future.done() for future in writing):
            assert len(pd.read_parquet(tmp_path))
        for task in writing:
            task.result()
    frame = pd.read_parquet(tmp_path)
    assert len(frame) == 46 and len(frame.filter(like="param_").columns) == 9


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda _: b"", lambda data: data[:4] + bytes(900) + data[904:]]
)
def test_load_names_a_damaged_file_and_reads_the_rest(tmp_path, damage):
    store.Writer(tmp_path, "good").append([stored_row(seed=1, param_a=1)])
    store.Writer(tmp_path, "bad").append([stored_row(seed=2, param_a="word")])
    [file] = tmp_path.glob("*-bad-*")
    file.write_bytes(damage(file.read_bytes()))

    with pytest.warns(store.DamagedFileWarning, match=file.name):
        assert list(runner.load(tmp_path).seed) == [1]


def test_a_lost_columns_file_is_rebuilt(tmp_path):
    store_rows(tmp_path, [stored_row(param_a=1)])
    (tmp_path / COLUMNS_FILE).write_text("damaged")
    store_rows(tmp_path, [stored_row(param_b=1)])
    assert {"param_a", "param_b"} <= set(pd.read_parquet(tmp_path).columns)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(runner.ConfigError, match=r"no results at .*nowhere"):
        runner.load(tmp_path / "nowhere")


def test_point_id_is_fixed_and_covers_the_point_alone():
    row = stored_row(param_items=4)
    assert row["point_id"] == "0dedde54e39283e0"
    assert point_id(row | {"tag": "t", "time_ms": 9, "param_other": None}) == row["point_id"]
    assert len({point_id(row | change) for change in ({}, {"device": "A100"}, {"param_items": 8}, {"l2": "warm"})}) == 4


def test_the_medians_interval_comes_from_order_statistics():
    twenty = estimate(range(1, 21))
    assert (twenty.median, twenty.low, twenty.high) == (10.5, 6, 15)
    assert estimate([0.004] * 10 + [0.004064] * 11).is_known_to(0.005)
    assert not estimate([0.004] * 10 + [0.004096] * 11).is_known_to(0.005)
