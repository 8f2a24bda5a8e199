import re
from collections import Counter

from runner.spec.steps.kinds import kinds
from tests.support import ROOT

MODULES = [path for path in (ROOT / "runner").rglob("*.py") if not path.name.startswith("__")]


def test_no_folder_holds_much_over_a_dozen_modules():
    assert [folder for folder, count in Counter(path.parent for path in MODULES).items() if count > 13] == []


def test_each_kind_of_step_that_reaches_a_plan_has_its_binder():
    binders = {path.stem for path in (ROOT / "runner/measure/bind").glob("[a-z]*.py")} - {"binder"}
    assert binders == set(kinds()) - {"repeat"}


def test_spec_touches_no_disk():
    disk = re.compile(r"\bopen\(|\.(is_file|is_dir|exists|resolve|stat|glob|iterdir|cwd|home|read_\w+)\(")
    assert [path.name for path in (ROOT / "runner/spec").rglob("*.py") if disk.search(path.read_text())] == []
