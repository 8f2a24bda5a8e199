"""The manual's examples run, and its tables are whole."""

import re
import shlex
import shutil
import textwrap

import pandas as pd
import pytest

import runner
from benchmarks import publish
from docs import update
from runner.config.folders import BUILT_IN_CONF, names_in
from runner.results.schema import SCHEMA
from runner.spec.schema import BufferSpec, KernelSpec
from runner.spec.settings import KEYS
from tests.support import ROOT, needs, points, store_rows, stored_row

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(name, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", page(name), re.DOTALL)


def write_files(project, texts):
    return [project.write(text.split()[1], text) for text in texts]


def run_commands(project, text):
    commands = [shlex.split(line)[3:] for line in text.splitlines()]
    backend = [f"backend={project.backend}"]
    return [project.cli(*words, *backend * (words[0] not in ("new", "report"))).code for words in commands]


def test_the_walk_through(anywhere):
    [source] = write_files(anywhere, blocks("your-kernel", "cuda"))
    drafting, passing, failing = blocks("your-kernel", "sh")
    assert run_commands(anywhere, drafting) == [0, 0]
    [(comment, draft)] = [text.split("\n", 1) for text in blocks("your-kernel", "yaml")]
    assert (anywhere.root / comment.split()[1]).read_text() == draft
    write_files(anywhere, blocks("your-kernel", "python"))
    assert run_commands(anywhere, passing) == [0, 0, 0]
    source.write_text(source.read_text().replace("__syncthreads();", ""))
    assert run_commands(anywhere, failing) == [1]
    assert list(runner.load().sort_values("timestamp").status) == ["unverified"] + ["ok"] * 7 + ["wrong"]


def test_check_finds_the_bug_that_the_readme_shows(project):
    write_files(project, blocks("check", "cuda|yaml|python"))
    run, check = (shlex.split(line)[3:] for line in blocks("check", "sh")[0].splitlines())
    assert project.cli(*run, "backend=emulator").code == 0
    printed = project.cli(*check, "backend=emulator", "fail_fast=true", "budget=600")
    shown = re.search(r"^    wrong  relu.*?\n\n", PAGES[0].read_text(), re.DOTALL | re.MULTILINE)[0]
    assert printed.code == 1 and textwrap.dedent(shown).strip() in printed.out


def test_the_sparse_product(anywhere):
    write_files(anywhere, blocks("own-data", "cuda|python|yaml"))
    header = "%%MatrixMarket matrix coordinate"
    anywhere.write("matrices/small.mtx", f"{header} real general\n3 5 2\n1 5 0.5\n3 2 -2\n")
    anywhere.write("matrices/ring.mtx", f"{header} pattern symmetric\n3 3 3\n2 1\n3 2\n3 1\n")
    assert run_commands(anywhere, *blocks("own-data", "sh")) == [0]
    found = set(runner.load()[["status", "data", "size", "flops"]].itertuples(index=False, name=None))
    assert found == {("ok", "matrix=matrices/ring.mtx", 6, 12), ("ok", "matrix=matrices/small.mtx", 2, 4)}


def test_the_kernel_that_chooses(project):
    write_files(project, [text for text in blocks("kernel-yaml", "yaml") if "first_of" in text])
    assert [row.status for row in project.sweep(kernel="either", size=["33x70", "300x300"])] == ["ok"] * 2


def test_the_experiment_and_python_examples(project):
    write_files(project, blocks("running", "yaml"))
    assert len(points("experiment=sums")) == 18 * 3
    names = {}
    exec(*blocks("running", "python"), names)
    assert list(names["everything"].status) == ["ok"] * 5


@needs("torch")
def test_the_python_page(anywhere):
    script, module = blocks("python", "python")
    names = {}
    exec(script, names)
    write_files(anywhere, [module, *blocks("python", "yaml")])
    rows = anywhere.sweep(kernel="swish", dtype=["float32", "bfloat16"], size="4K")
    assert [*names["row"].status, *(row.status for row in rows)] == ["ok"] * 3


def test_the_pandas_recipes(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    for recipe in blocks("analysis", "python")[:-1]:
        exec(recipe, names)
    # Both are at the memory's limit, so either may lead.
    assert set(names["bandwidth"].loc[2**27].nlargest(2).index) == {"sum", "sum_cub"}
    assert {"sort_8", "histogram", "gemm"} <= set(names["fastest"].kernel)
    assert names["steps"].time_ms.idxmax() == "scatter"
    assert (names["spread"][0.05] <= names["spread"][0.95]).all() and len(names["spread"]) >= 15


@needs("polars", "duckdb")
def test_polars_and_duckdb_read_every_row_and_column(project):
    shutil.copytree(ROOT / "tests/promises/release_1/store", "outputs")
    for params in ({"param_a": 1}, {"param_a": "word", "param_b": 2.5}, {"param_b": 1}):
        store_rows("outputs", [stored_row(**params)])
    names, rows = {}, runner.load()
    exec(blocks("analysis", "python")[-1], names)
    for table in (names["in_polars"].to_arrow(), names["in_duckdb"].pl().to_arrow()):
        assert (len(table), set(table.column_names)) == (len(rows), set(rows.columns))
        assert set(table["param_a"].to_pylist()) == {None, "1", "word"}


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("analysis", SCHEMA.names),
        ("kernel-yaml", [*KernelSpec.model_fields, *BufferSpec.model_fields]),
        ("kernels", names_in(BUILT_IN_CONF, "kernel")),
    ],
)
def test_every_term_is_explained(name, terms):
    assert [term for term in terms if f"`{term}`" not in page(name)] == []


def test_the_table_of_keys_is_current():
    assert page("running") == update.updated(), "run python -m docs.update"
    assert all(f"| `{key}` |" in page("running") for key in KEYS)


def test_the_published_results_are_whole_and_anonymous():
    rows = pd.read_parquet(ROOT / "benchmarks/results")
    assert set(rows.experiment) == {"speed", "rivals", *names_in(BUILT_IN_CONF, "experiment")}
    assert (rows.status == "ok").all() and rows.host.isna().all()
    assert not (rows.config + rows.command).str.contains(r"[ =\'\"]/\w").any()


def test_the_figures_are_those_of_the_published_results():
    table, by_size = publish.generated()
    assert table in page("performance") and by_size in page("performance")
    for ratio in re.findall(r"\d\.\d\dx", (ROOT / "README.md").read_text()):
        assert f"| {ratio} |" in table


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], anchor
