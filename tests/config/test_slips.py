"""What people type by mistake, or as another tool takes it."""

import re

import pytest

import runner
from tests.support import plans, points, request


@pytest.mark.parametrize(
    "words",
    ["-m size=1,024", "size=1,024", "-m size=1K,1,000,000", "-m size=65,536", "-m block=1,024", "-m params.bug=0,001"],
)
def test_commas_that_may_group_digits_are_asked_about(project, words):
    project.kernel()
    with pytest.raises(runner.ConfigError, match="is that one number, or several"):
        request("kernel=k", *words.split())


@pytest.mark.parametrize("written", ["sweep: {size: [1,024]}", "size: [1,024]", "size: 1.000", "sweep:\n  size: 4,096"])
def test_so_are_those_in_a_file(project, written):
    project.write("experiments/e.yaml", f"kernel: sum\n{written}")
    with pytest.raises(runner.ConfigError, match=r"e\.yaml: .*(1024|1000|4096)"):
        request("experiment=e")


@pytest.mark.parametrize("axis", ["size=64,128", "size=1,100", "size='8','192'", "block=32,768", "tag=1,024"])
def test_a_plain_list_is_not(axis):
    assert len(points("-m", "kernel=sum", axis)) == 2


def test_an_interpolation_sees_the_kernels_defaults(project):
    project.kernel(default={"size": 1000, "block": 96}, params={"bug": 3})
    [own, given] = (
        points("kernel=k", "size=${block}", "tag=${dtype}-${params.bug}", *more)[0] for more in ([], ["block=32"])
    )
    assert (own.size, own.tag, given.size) == ((96,), "float32-3", (32,))
    with pytest.raises(runner.ConfigError, match="sum_cub has no block"):
        request("kernel=sum_cub", "size=${block}")


@pytest.mark.parametrize("first", ["'1'", "'" + "x" * 20_000 + "'"], ids=["short", "long"])
@pytest.mark.parametrize("form", ["'{0}{0}{0}{0}'", "['{0}', '{0}', '{0}']"])
@pytest.mark.parametrize("group", ["experiment", "kernel"])
def test_interpolations_that_multiply_meet_a_limit(project, group, form, first):
    lines = [
        f"  a0: {first}",
        *(f"  a{at + 1}: " + form.format(f"${{{'.' * (1 + ('[' in form))}a{at}}}") for at in range(20)),
    ]
    head = "kernel: sum\nparams:\n" if group == "experiment" else "defaults: [sum]\nlet:\n"
    project.write(f"conf/{group}/many.yaml", head + "\n".join(reversed(lines)))
    with pytest.raises(runner.ConfigError, match=r"over the limit of 2,000|a param is"):
        request(f"{group}=many")


@pytest.mark.parametrize("let", [{"a": "b + 1", "b": "2 * c", "c": "a"}, {"a": "a"}])
def test_a_cycle_in_let_is_refused_though_nothing_uses_it(project, let):
    project.kernel(let=let)
    with pytest.raises(runner.ConfigError, match=r"let\.\w: it is defined in terms of itself \(\w -> "):
        request("kernel=k")


def test_a_cycle_under_a_condition_counts_only_where_that_holds(project):
    project.kernel(let={"a": "b if n > 5 else 1", "b": "2 if n > 9 else a"})
    assert [row.status for row in project.sweep(size=[3, 7, 10])] == ["ok", "error", "ok"]


@pytest.mark.parametrize("text", ["", "# to do\n", "about: soon\n", "sweep:\n", "---\n{}\n"])
def test_an_experiment_that_sets_nothing(project, text):
    project.write("experiments/e.yaml", text)
    with pytest.raises(runner.ConfigError, match=r"e\.yaml sets nothing"):
        request("experiment=e")
    assert points("experiment=e", "kernel=sum")[0].kernel == "sum"


def test_a_device_as_pytorch_names_it():
    assert [point.device for point in points("-m", "device=cuda:0,CUDA:1,cuda,all")] == [0, 1, "all"]
    with pytest.raises(runner.ConfigError, match="backend=emulator"):
        request("device=cpu")


@pytest.mark.parametrize(("word", "meant"), [("kernel=SUM", "sum"), ("experiment=GEMM", "gemm"), ("SIZE=1", "size")])
def test_a_suggestion_whatever_the_case(word, meant):
    with pytest.raises(runner.ConfigError, match=f"did you mean '{meant}'"):
        request(word)


@pytest.mark.parametrize(
    "word",
    ["size=range(1,,2)", "kernel.about=a=b", "kernel.about=[a", "kernel.a b=1", "hydra.a b=3", "tag=${a", "tag=${a b}"],
)
def test_no_message_is_in_the_parsers_terms(word):
    with pytest.raises(runner.ConfigError, match="Hydra's syntax") as caught:
        request(word)
    assert not re.search("Exception|viable|token|<EOF>", str(caught.value))


def test_hydras_own_way_to_sweep(project):
    project.write("experiments/e.yaml", "kernel: sum\nhydra: {mode: MULTIRUN}")
    for words in (["hydra.mode=MULTIRUN"], ["+hydra.mode=multirun"], ["experiment=e"]):
        asked = request("size=1,2", *words)
        assert len(asked.points) == 2 and not asked.notices
    with pytest.raises(runner.ConfigError, match="add -m"):
        request("size=1,2", "hydra.mode=RUN")


def test_hydras_own_values(project):
    tag = "tag=${hydra:job.num} ${hydra:runtime.choices.kernel} ${hydra:job.override_dirname} ${hydra:mode}"
    swept = request("-m", "kernel=sum", "size=1,2", tag, "output=${hydra:runtime.output_dir}", "hydra.sweep.dir=mine")
    assert [point.tag for point in swept.points] == [f"{at} sum kernel=sum,size={at + 1} MULTIRUN" for at in range(2)]
    assert swept.points[0].output == str(project.root / "mine") and not swept.notices
    with pytest.raises(runner.ConfigError, match=r"tag=\S+: Hydra has no value for 'nothing'"):
        request("tag=${hydra:nothing}")


def test_hydras_values_in_a_kernels_file(project):
    project.kernel(include=["${hydra:runtime.cwd}"])
    assert plans("kernel=k")[0].build.include[0] == project.root
