import shlex

import pytest
import yaml

import runner
from runner.config.axes import values_of
from runner.spec.errors import ConfigError
from tests.support import points, request


@pytest.mark.parametrize(
    ("words", "field", "value"),
    [
        *(([f"size={text}"], "size", (2**20,)) for text in ("1M", "1Mi", "2**20", "2^20", "1048576")),
        (["size=1e6"], "size", (10**6,)),
        *((["kernel=transpose", f"size={text}"], "size", (64, 32)) for text in ("64x32", "[64,32]", "(64,32)")),
        (["kernel=gemm", "size=64"], "size", (64, 64, 64)),
        *((["kernel=sum", f"dtype={text}"], "dtype", "float32") for text in ("f32", "float", "float32")),
        *((["kernel=sum", f"dtype={text}"], "dtype", "float64") for text in ("f64", "double")),
        *(([f"block={text}"], "block", (32, 16)) for text in ("32x16", "[32,16,1]", "(32,16,1)")),
        *(([f"stream={text}"], "stream", False) for text in ("off", "no", "False")),
        *(([f"stream={text}"], "stream", True) for text in ("on", "yes", "true")),
        (["cache=prefer_Shared"], "cache", "PREFER_SHARED"),
        (["kernel=transpose", "params.tile=32"], "params", (("align_bytes", 64), ("length", 64), ("tile", 32))),
        *((["+seed=3"], "seed", 3), (["device=all"], "device", "all"), (["timing.samples=50"], "samples", 50)),
        *((["tag=a,b c=é"], "tag", "a,b c=é"), (["tag=010"], "tag", "010"), (["seed=2", "tag=s${seed}"], "tag", "s2")),
    ],
)
def test_spellings(words, field, value):
    [point] = points(*words)
    assert getattr(point, field) == value


@pytest.mark.parametrize(
    ("axis", "sizes"),
    [
        ("range(1M,4M,1M)", [2**20, 2**21, 3 * 2**20]),
        ("1K,2^11,1K", [1024, 2048]),
        ("geomspace(16,1024,4,16)", [16, 64, 256, 1024]),
        ("choice(1,2),range(3,5)", [1, 2, 3, 4]),
    ],
)
def test_axes(axis, sizes):
    assert [point.size for point in points("-m", f"size={axis}")] == [(size,) for size in sizes]


def test_glob_chooses_kernels():
    assert set(request("-m", "kernel=glob(transpose*,exclude=*tile)").kernels) == {
        "transpose",
        "transpose_naive",
        "transpose_big_block",
    }


def test_a_key_that_a_kernel_cannot_take_is_null_and_runs_once():
    found = points("-m", "kernel=sum,sum_cub", "block=256,512", "params.loads=2")
    assert [(point.kernel, point.block) for point in found] == [("sum", (256,)), ("sum", (512,)), ("sum_cub", None)]
    assert found[-1].params == ()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("kernel=nope", "there is no kernel 'nope'"),
        ("size=-1", "1 or more"),
        ("size=12Q", "size=12Q: not a number"),
        ("blok=256", "did you mean 'block'"),
        ("+blok=256", "did you mean 'block'"),
        ("samples=3", "did you mean 'timing.samples'"),
        ("params.lods=2", "did you mean 'loads'"),
        ("block=256,512", "add -m"),
        ("stream=maybe", "true or false"),
        ("dtype=float33", "float32"),
        ("experiment=transpos", "did you mean 'transpose'"),
        ("lst", "did you mean 'list'"),
        ("size = 1M", "no spaces around ="),
        ("--nope", "--nope"),
        ("-m output=a,b", "output cannot be swept"),
        ("-m size=range(1,9,0)", "step cannot be 0"),
        ("-m hydra/launcher=submitit_local", "device=all"),
        ("tag=${nope}", "nope"),
        ("kernel=../../x", "there is no kernel"),
        ("tune budget=soon", "number of seconds"),
        ("tune verify=false", "only a verified point can win"),
        ("tune backend=emulator", "the CPU emulator gives none"),
        ("report", "no results at outputs"),
        ("compare a b", "'a' is no file or folder"),
        ("compare a b --threshold -3", "0 or more"),
    ],
)
def test_bad_usage_gets_one_short_line_and_code_2(project, words, cause):
    printed = project.cli(*words.split())
    assert printed.code == 2
    assert cause in printed.err and printed.err.count("\n") == 1 and len(printed.err) < 300
    assert not (project.root / "outputs").exists()


@pytest.mark.parametrize(
    "words",
    [["size=range(1,10**12)"], ["size=range(1,999)", "seed=range(999)"], ["size=geomspace(1,1T,1G)"]],
)
def test_too_many_points_are_refused_before_they_are_listed(words):
    with pytest.raises(ConfigError, match="over the limit of 100,000"):
        request("-m", *words)


def test_multirun_flag_in_any_position_and_cfg(project):
    printed = project.cli("size=1M", "-m", "block=256,512", "--cfg", "job")
    config = yaml.safe_load(printed.out)
    assert (config["size"], config["sweep"], config["kernel"]["name"]) == (2**20, {"block": [256, 512]}, "sort_8")


def test_each_experiment_of_a_multirun_keeps_its_own_sweep():
    both = points("-m", "experiment=histogram,gemm")
    assert both == points("experiment=histogram") + points("experiment=gemm")


def test_the_command_line_beats_the_experiment_which_beats_the_kernel(project):
    project.write(
        "experiments/mine.yaml",
        """
        kernel: sum
        size: 4K
        timing.l2: warm
        sweep:
          seed: [1, 2]
          zip: {block: [256, 1024], params.loads: [8, 2]}
        """,
    )
    found = points("experiment=mine", "seed=7")
    assert [(point.block, dict(point.params)["loads"]) for point in found] == [((256,), 8), ((1024,), 2)]
    assert {(point.size, point.seed, point.l2, point.dtype) for point in found} == {((4096,), 7, "warm", "float32")}


def test_the_users_kernel_wins_and_a_foreign_config_is_ignored(project):
    project.kernel(name="sort_8", about="mine")
    project.write("conf/config.yaml", "model: resnet\nseed: 5\n")
    assert request().kernels["sort_8"].spec.about == "mine"
    assert points()[0].seed == 0


def test_the_stored_command_reruns_its_point(project):
    project.kernel()
    row = project.run(size=77, block=64, params={"bug": 3}, init="normal", tag="it's a, b", seed=5)
    assert project.cli(*shlex.split(row.command)[3:]).code == 0
    again = runner.load().sort_values("timestamp")
    assert list(again.point_id) == [row.point_id] * 2 and list(again.tag) == ["it's a, b"] * 2


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("range(0.1,0.4,0.1)", [0.1, 0.2, 0.3]),
        ("range(1,0.7,-0.1)", [1.0, 0.9, 0.8]),
        ("range(1e-3,3.5e-3,1e-3)", [0.001, 0.002, 0.003]),
        ("range(start=1,stop=4)", [1, 2, 3]),
        ("sort(range(96,256,64),reverse=true)", [224, 160, 96]),
        ("sort(range(0.3,0,-0.1))", [0.1, 0.2, 0.3]),
        ("float(range(1K,3K,1K))", [1024.0, 2048.0]),
    ],
)
def test_a_range_gives_what_a_person_would_write_down(written, values):
    assert list(map(repr, values_of("params.x", written, None))) == list(map(repr, values))
