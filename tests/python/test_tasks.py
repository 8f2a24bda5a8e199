"""Tasks in the formats of KernelBench, SOL-ExecBench and flashinfer-bench."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import runner
from runner.analysis.tables.tasks import tasks_table
from tests.support import assert_ok, needs, stored_row

pytestmark = needs("torch", "triton")

TASK = """
import torch

class Model(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.randn(features))

    def forward(self, x):
        return x.relu() * self.scale

batch_size, features = 24, 100

def get_inputs(): return [torch.rand(batch_size, features)]
def get_init_inputs(): return [features]
"""
CANDIDATE = """
import torch, triton, triton.language as tl

@triton.jit
def scaled(x, scale, y, n, features):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(y + i, tl.maximum(tl.load(x + i, i < n), 0) * tl.load(scale + i % features), i < n)

class ModelNew(Model):
    def forward(self, x):
        y = torch.empty_like(x)
        scaled[(triton.cdiv(x.numel(), 256),)](x, self.scale, y, x.numel(), x.shape[1])
        return y
"""
DEFINITION = {
    "name": "axpy",
    "axes": {"rows": {"type": "var"}, "cols": {"type": "const", "value": 40}},
    "inputs": {"x": {"shape": ["rows", "cols"], "dtype": "float32"}, "a": {"shape": None, "dtype": "float32"}},
    "outputs": {"y": {"shape": ["rows", "cols"], "dtype": "float32"}},
    "reference": "def run(x, a):\n    return a * x\n",
}
WORKLOAD = {"axes": {"rows": 3}, "inputs": {"x": {"type": "random"}, "a": {"type": "scalar", "value": 2.5}}}


def judged(project, **keys):
    return {row.kernel: row for row in project.sweep(**{"task": "7_relu.py", "kernel": "tries", **keys})}


def references(project, **keys):
    return runner.sweep(backend=project.backend, **keys)


def solution(name, code, files=None, **spec):
    sources = [{"path": path, "content": text} for path, text in {"main.py": code, **(files or {})}.items()]
    spec = {"languages": ["pytorch"], "entry_point": "main.py::run", **spec}
    return json.dumps({"name": name, "definition": "axpy", "spec": spec, "sources": sources})


def write_definition(project, *workloads, **fields):
    project.write("axpy/definition.json", json.dumps(DEFINITION | fields))
    project.write("axpy/workload.jsonl", "\n".join(json.dumps(WORKLOAD | own) for own in workloads or [{}]))


def test_each_candidate_gets_its_own_verdict(anywhere):
    anywhere.write("7_relu.py", TASK)
    for name, code in {
        "honest": CANDIDATE + "print('imported')",
        "no_relu": CANDIDATE.replace("tl.maximum(tl.load(x + i, i < n), 0)", "tl.load(x + i, i < n)"),
        "no_scale": CANDIDATE.replace(" * tl.load(scale + i % features)", ""),
        "only_torch": "class ModelNew(Model): pass",
        "exits": "import os; os._exit(3)  # ModelNew",
        "broken": "class ModelNew(:",
    }.items():
        anywhere.write(f"tries/{name}.py", code)
    rows = judged(anywhere)
    assert_ok(rows["reference"], rows["honest"], rows["only_torch"])
    assert rows["reference"].baseline and {row.family for row in rows.values()} == {"7_relu"}
    assert rows["no_relu"].status == "unverified" and "init=signed" in rows["no_relu"].message
    assert [rows[name].status for name in ("no_scale", "exits", "broken")] == ["wrong", "crashed", "error"]
    has_warning = {name: "no kernel of its own" in str(row.warnings) for name, row in rows.items()}
    assert [name for name, warned in has_warning.items() if warned] == ["only_torch"]
    assert (rows["honest"].time_ms is not None) == (anywhere.backend == "cuda")


@pytest.mark.gpu
def test_arrays_that_stay_on_the_gpu_get_the_same_verdicts(on_gpu):
    on_gpu.write("7_relu.py", TASK.replace("24, 100", "40_000, 1000"))
    searches = (
        "found = [t for t in gc.get_objects() if type(t) is torch.Tensor and t.numel() == x.numel() and t is not x]"
    )
    for name, body in {
        "right": "return super().forward(x)",
        "rounds_otherwise": "return super().forward(3 * x) / 3",
        "last_is_off": "y = super().forward(x); y[-1, -1:] += 1; return y",
        "no_relu": "return x * self.scale",
        "searches": f"{searches}; return (found or [x])[-1].clone().view(x.shape)",
    }.items():
        on_gpu.write(f"tries/{name}.py", f"import gc\nclass ModelNew(Model):\n def forward(self, x): {body}")
    rows = judged(on_gpu)
    assert_ok(rows["reference"], rows["right"], rows["rounds_otherwise"])
    assert [rows[name].status for name in ("last_is_off", "no_relu", "searches")] == ["wrong", "unverified", "wrong"]
    assert "1 of 40,000,000" in rows["last_is_off"].message and rows["right"].h2d_ms is None


def test_a_candidate_that_hangs_at_import_costs_its_own_row(project):
    project.write("7_relu.py", TASK)
    project.write("tries/a_hangs.py", "while True: pass  # ModelNew")
    project.write("tries/honest.py", CANDIDATE)
    rows = judged(project, timeout=5)
    assert (rows["a_hangs"].status, rows["honest"].status) == ("timeout", "ok")


def test_no_candidate_sees_the_modules_of_another(project):
    project.write("7_relu.py", TASK)
    for name, factor in (("right", 1), ("wrong", 2), ("zright", 1)):
        project.write(f"tries/{name}/helper.py", f"FACTOR = {factor}")
        code = "import helper\nclass ModelNew(Model):\n def forward(s, x): return helper.FACTOR * super().forward(x)"
        project.write(f"tries/{name}/{name}.py", code)
    rows = judged(project)
    assert [rows[name].status for name in ("right", "wrong", "zright")] == ["ok", "wrong", "ok"]


def test_folders_are_paired_by_name_and_a_sweep_resumes(project):
    for name in ("7_relu", "8_other", "9_untried"):
        project.write(f"level1/{name}.py", TASK)
    project.write("tries/7_relu.py", CANDIDATE)
    project.write("tries/level_1_problem_8_sample_0_kernel.py", CANDIDATE.replace(", 0)", ", 0.5)"))
    command = ["-m", "task=level1", "kernel=tries", "backend=emulator"]
    assert "1 of 3 tasks ok (33%); fast_p needs a GPU" in project.cli(*command).out
    rows = runner.load()
    assert rows[~rows.baseline].set_index("family").status.to_dict() == {"7_relu": "ok", "8_other": "wrong"}
    assert "1 of 3 tasks ok" in project.cli("report").out
    project.write("tries/7_relu.py", CANDIDATE + "# edited")
    project.cli(*command, "resume=true")
    assert [row.kernel for row in runner.load()[len(rows) :].itertuples() if row.status == "ok"] == ["7_relu"]


def test_a_large_task_is_shrunk_without_a_gpu_and_says_so(project):
    project.write("7_relu.py", TASK.replace("24, 100", "16384, 65536 + 7"))
    project.write("tries/honest.py", CANDIDATE + "print('imported')")
    printed = project.cli("task=7_relu.py", "kernel=tries/honest.py", "backend=emulator", "--json")
    assert [json.loads(line)["status"] for line in printed.out.splitlines()] == ["ok", "ok"]
    for row in runner.load().itertuples():
        assert row.param_batch_size * row.param_features <= 2**18 and row.param_features % 16 == 7
        assert "shrunk" in str(row.warnings)
    assert judged(project, params={"batch_size": 5})["honest"].param_batch_size == 5
    project.write("fixed.py", "class ModelNew(Model):\n def forward(s, x): assert len(x) == 16384")
    assert judged(project, kernel="fixed.py")["fixed"].status == "skipped"


@given(st.integers(16, 2**31))
def test_shrinking_keeps_the_remainder_by_each_tile_that_still_fits(size):
    from runner.usercode.tasks.shrinking import halved

    assert 0 < halved(size) < size
    assert all(halved(size) % tile == size % tile for tile in (2, 8, 32, 256) if 2 * tile <= size)


def test_check_finds_a_size_that_the_task_does_not_have(project):
    project.write("7_relu.py", TASK.replace("24, 100", "16, 64"))
    project.write("whole.py", CANDIDATE.replace("triton.cdiv(x.numel(), 256)", "max(x.numel() // 256, 1)"))
    assert_ok(judged(project, kernel="whole.py")["whole"])
    printed = project.cli("check", "task=7_relu.py", "kernel=whole.py", "backend=emulator", "budget=60")
    assert printed.code == 1 and "task=7_relu.py" in printed.out + printed.err


def test_solutions_of_a_definition(anywhere):
    write_definition(anywhere, {}, {"axes": {"rows": 17}})
    imports = "from part import f\ndef run(x, a, y): y.copy_(f(a, x))"
    for name, text in {
        "passes": solution("passes", imports, {"part.py": "f = lambda a, x: a * x"}),
        "same_names": solution("same_names", imports, {"part.py": "f = lambda a, x: x"}),
        "returns": solution("returns", "def run(x, a): return x * a", destination_passing_style=False),
        "few_rows": solution("few_rows", "def run(x, a, y): y[:8] = a * x[:8]"),
        "cute": solution("cute", "", languages=["cute_dsl"]),
    }.items():  # fmt: skip
        anywhere.write(f"tries/{name}.json", text)
    found = {}
    for row in anywhere.sweep(task="axpy/definition.json", kernel="tries"):
        found.setdefault(row.kernel, []).append(row.status)
        assert row.status != "skipped" or "cute_dsl" in row.message
    assert found == {
        **{name: ["ok", "ok"] for name in ("reference", "passes", "returns")},
        "same_names": ["wrong", "wrong"],
        "few_rows": ["ok", "wrong"],
        "cute": ["skipped", "skipped"],
    }


def test_a_workloads_tolerance_holds(project):
    tolerances = [{"max_rtol": 0.05}, {"max_rtol": 1e-4, "max_atol": 1e-4}]
    write_definition(project, *({"tolerance": own} for own in tolerances))
    project.write("near.py", "def run(x, a): return 1.02 * a * x")
    rows = project.sweep(task="axpy/definition.json", kernel="near.py")
    assert [row.status for row in rows if row.kernel == "near"] == ["ok", "wrong"]


def test_stored_inputs_in_a_tree_of_traces(project):
    import torch
    from safetensors.torch import save

    inputs = WORKLOAD["inputs"] | {"x": {"type": "safetensors", "path": "./blob/x.safetensors", "tensor_key": "x"}}
    project.write("set/definitions/blas/axpy.json", json.dumps(DEFINITION))
    project.write("set/workloads/blas/axpy.jsonl", json.dumps({"workload": WORKLOAD | {"inputs": inputs}}))
    [row] = references(project, task="set").itertuples()
    assert row.status == "skipped" and "blob/x.safetensors" in row.message
    project.write("set/blob/x.safetensors", save({"x": 1000 + torch.arange(120.0).view(3, 40)}))
    project.write("mine.py", "def run(x, a):\n    assert x.abs().min() > 100\n    return a * x")
    assert_ok(*project.sweep(task="set", kernel="mine.py"))


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("axpy/definition.json", "{", "definition.json is not JSON"),
        ("axpy/definition.json", json.dumps(DEFINITION | {"axes": {"rows": {"type": "var"}}}), "inputs.x.shape: cols"),
        ("axpy/definition.json", json.dumps(DEFINITION | {"outputs": 3}), "definition.json: outputs: "),
        ("axpy/workload.jsonl", '{"axes": {}, "inputs": {}}', "workload.jsonl:1: axes: it lacks rows"),
        ("s.json", solution("s", "", {"../../out.py": ""}), "s.json: sources.1.path: '../../out.py' must be"),
        ("s.json", solution("s", "", {"/out.py": ""}), "s.json: sources.1.path"),
        ("s.json", solution("s", "", entry_point="other.py::run"), "s.json: spec.entry_point: other.py"),
    ],
)
def test_a_malformed_file_is_named_with_its_field(project, file, text, said):
    write_definition(project)
    project.write("s.json", solution("s", ""))
    project.write(file, text)
    printed = project.cli("task=axpy/definition.json", "kernel=s.json")
    assert printed.code == 2 and said in printed.err


def test_a_file_that_is_no_task_is_refused(project):
    project.write("7_relu.py", TASK.replace("get_init_inputs", "arguments"))
    assert "7_relu.py lacks get_init_inputs" in project.cli("task=7_relu.py").err
    assert "no such file" in project.cli("task=8_relu.py").err


def test_fast_p_counts_the_tasks_whose_best_candidate_is_ok_and_so_much_faster():
    times = {"a": [0.4, 3.0], "b": [0.8], "c": [2.0], "d": [None]}
    rows = [stored_row(task=task, family=task, kernel="reference", baseline=True) for task in times]
    for task, own in times.items():
        for at, ms in enumerate(own):
            rows.append(stored_row(task=task, family=task, kernel=f"k{at}", time_ms=ms, status="ok" if ms else "wrong"))
    table = tasks_table(rows)
    assert table.title == "3 of 4 tasks ok (75%); fast_1 50%, fast_2 25%"
    assert table.cells[0] == ["a", "k0", "ok", "2.50x", "2 of 2"]
