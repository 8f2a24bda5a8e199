import codecs

import pytest

from runner.spec.errors import ConfigError
from tests.support import DOUBLE, plans, points, request

YAML = """\
# {comment}
source: k.cu
default: {{size: 1000}}
buffers:
  x: {{role: in, shape: [max(n, 1)]}}
  y: {{role: out}}
steps:
  - {{launch: k, grid: ceil_div(n, block), args: [x, y, n]}}
reference: k.py:reference
"""
SAVED_AS = {
    "bom": ("plain", lambda text: codecs.BOM_UTF8 + text.encode()),
    "crlf": ("plain", lambda text: text.replace("\n", "\r\n").encode()),
    "other scripts": ("ядро 核 نواة", str.encode),
    "latin-1": ("größe à côté", lambda text: text.encode("latin-1")),
    "shift-jis": ("配列を二倍にする", lambda text: text.encode("shift-jis")),
}


def write_kernel(project, comment="plain", encode=str.encode, folder="."):
    project.write(f"{folder}/conf/kernel/k.yaml", encode(YAML.format(comment=comment)))
    project.write(f"{folder}/conf/kernel/k.cu", encode(f'// {comment}\n#include "k.cuh"\n'))
    project.write(f"{folder}/conf/kernel/k.cuh", encode(f"// {comment}\n{DOUBLE}\n"))
    project.write(f"{folder}/conf/kernel/k.py", encode(f"# {comment}\ndef reference(x):\n    return 2 * x\n"))


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_editors_save_them(anywhere, way):
    write_kernel(anywhere)
    clean = plans("kernel=k")
    write_kernel(anywhere, *SAVED_AS[way])
    assert plans("kernel=k") == clean
    assert anywhere.run().status == "ok"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_yaml_in_utf_16_with_the_other_suffix(project, encoding):
    write_kernel(project)
    clean = plans("kernel=k")
    (project.root / "conf/kernel/k.yaml").unlink()
    project.write("conf/kernel/k.yml", YAML.format(comment="é").encode(encoding))
    assert plans("kernel=k") == clean


def test_an_older_encoding_may_spoil_a_description_but_no_value(project):
    project.write("experiments/e.yaml", "about: größe\nsize: 3\n".encode("cp1252"))
    assert [point.size for point in points("experiment=e")] == [(3,)]
    project.write("experiments/e.yaml", "about: größe\ntag: größe\n".encode("cp1252"))
    with pytest.raises(ConfigError, match=r"e\.yaml:2: 'gr..e' is not UTF-8: save"):
        points("experiment=e")


def test_source_in_utf_16_is_named_as_such(anywhere):
    anywhere.kernel(DOUBLE.encode("utf-16"))
    row = anywhere.run()
    assert row.status == "error" and "k.cu" in row.message and "UTF-16" in row.message


def test_a_folder_that_a_shell_would_misread(anywhere, monkeypatch):
    folder = "mes données; $(touch ran) `touch ran` 'x'"
    write_kernel(anywhere, folder=folder)
    monkeypatch.chdir(anywhere.root / folder)
    row = anywhere.run()
    assert row.status == "ok", row.message
    assert not list(anywhere.root.rglob("ran"))
    assert str(anywhere.root) not in row.config + row.command


def test_a_header_line_under_a_bom_and_a_comment_does_no_harm(project):
    project.write("experiments/e.yaml", codecs.BOM_UTF8 + b"# mine\n# @package _global_\nsize: 010\nstream: on\n")
    [point] = points("experiment=e")
    assert (point.size, point.stream) == ((10,), True)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 25))
BAD_FILES = {
    "tab": ("source: k.cu\nbuffers:\n\tx: {role: in}\n", r"k\.yaml:3: a tab"),
    "duplicate": ("source: k.cu\nabout: a\nsource: j.cu\n", r"k\.yaml:3: duplicate key 'source', which line 1"),
    "typo": (YAML.format(comment="") + "tolerence: exact\n", "did you mean 'tolerance'"),
    "name": (YAML.format(comment="").replace("n, block", "n, blok"), "did you mean 'block'"),
    "no source": (YAML.format(comment="").replace("k.cu", "gone.cu"), r"gone\.cu"),
    "reserved": ("defaults: {size: 1M}\n", "did you mean 'default'"),
    "list": ("- a\n", "key: value"),
    "python": ("about: !!python/object/apply:os.getcwd []\n", "tag .* is not supported"),
    "aliases": (BOMB, "over the limit of 20,000 values"),
    "deep": ("a: " + "[" * 100 + "]" * 100, "nested deeper"),
    "large": ("# " + "x" * 300_000, "over the limit of 256 KiB"),
    "itself": ("defaults: [k]\n", "refers to itself"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(project, fault):
    text, cause = BAD_FILES[fault]
    write_kernel(project)
    project.write("conf/kernel/k.yaml", text.encode())
    with pytest.raises(ConfigError, match=cause) as raised:
        request("kernel=k")
    assert "k.yaml" in str(raised.value)
