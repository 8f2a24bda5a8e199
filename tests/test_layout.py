import re
from collections import Counter

from tests.support import ROOT

MODULES = [path for path in (ROOT / "runner").rglob("*.py") if not path.name.startswith("__")]


def test_no_class_name_is_defined_twice():
    names = Counter(name for path in MODULES for name in re.findall(r"^class (\w+)", path.read_text(), re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []


def test_spec_touches_no_disk():
    disk = re.compile(r"\bopen\(|\.(is_file|is_dir|exists|resolve|stat|glob|iterdir|cwd|home|read_\w+)\(")
    assert [path.name for path in (ROOT / "runner/spec").rglob("*.py") if disk.search(path.read_text())] == []
