"""The tables under `choose`."""

import pytest

from runner.spec.errors import ConfigError, Invalid
from tests.support import plans

TILES = {
    "least": "waste + 300 / width",
    "among": {"large": {"width": 256, "when": "n >= 256"}, "medium": {"width": 128}, "small": {"width": "2 * 16"}},
}


def chosen(project, *words, **tables):
    project.kernel(choose=tables, let={"waste": "-n % width"}, step={"block": "width"})
    return [(plan.names["tile"], plan.steps[0].block) for plan in plans("-m", "kernel=k", *words)]


def test_the_row_of_least_cost_gives_its_name_and_its_columns(project):
    expected = [("small", (32,)), ("medium", (128,)), ("large", (256,)), ("small", (32,))]
    assert chosen(project, "size=20,128,512,520", tile=TILES) == expected


def test_without_a_cost_the_first_row_that_holds(project):
    assert chosen(project, "size=20,520", tile={"among": TILES["among"]}) == [("medium", (128,)), ("large", (256,))]


def test_a_table_may_depend_on_another(project):
    kind = {"among": {"odd": {"when": "n % 2"}, "even": None}}
    tile = {"among": {"a": {"width": 32, "when": "kind == 'odd'"}, "b": {"width": 64}}}
    assert chosen(project, "size=7,8", tile=tile, kind=kind) == [("a", (32,)), ("b", (64,))]


def test_a_cell_can_be_swept(project):
    words = ("size=64", "kernel.choose.tile.among.small.width=32,64")
    assert chosen(project, *words, tile=TILES) == [("small", (32,)), ("small", (64,))]


@pytest.mark.parametrize(
    ("tables", "failure", "words"),
    [
        ({"tile": {"among": {"a": {"width": 32}, "b": {}}}}, ConfigError, "the row b lacks width"),
        ({"tile": {"among": {}}}, ConfigError, "choose.tile.among"),
        ({"tile": {"among": {"a": {"width": "wast"}}}}, ConfigError, "choose.tile.among.a: unknown name 'wast'"),
        ({"tile": {"most": 1, "among": {"a": {"width": 32}}}}, ConfigError, "unknown field 'most'"),
        ({"tile": {"among": {"a": {"width": 32, "waste": 1}}}}, ConfigError, "'waste' is already a name under let"),
        ({"tile": {"among": {"a": {"width": 32, "when": "n < 0"}}}}, Invalid, "no row whose condition holds"),
        (
            {
                "tile": {"among": {"a": {"width": 32, "when": "kind == 'b'"}}},
                "kind": {"among": {"b": {"when": "width > 0"}}},
            },
            Invalid,
            "in terms of itself",
        ),
    ],
)
def test_a_slip_is_named(project, tables, failure, words):
    with pytest.raises(failure, match=words):
        chosen(project, **tables)
