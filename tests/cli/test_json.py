import json

import pytest

import runner
from runner.results.schema import SCHEMA
from tests.support import INDEX, SIGNATURE, needs

PRINTS = f"""#include <stdio.h>
{SIGNATURE} {{ {INDEX} if (!i) printf("from the kernel\\n"); if (i < n) y[i] = BUG ? 1 / (x[i] - x[i]) : 2 * x[i]; }}"""


def rows_in(text):
    return [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]


def test_only_rows_reach_standard_output(project):
    project.kernel(PRINTS, "def reference(x):\n    print('from the reference')\n    return 2 * x")
    process = project.spawn("-m", "runner", "-m", "kernel=k", "params.bug=0,1", "--json", "backend=emulator")
    out, err = process.communicate()
    rows = rows_in(out)
    assert process.returncode == 1 and [(row["param_bug"], row["status"]) for row in rows] == [(0, "ok"), (1, "wrong")]
    assert set(SCHEMA.names) < set(rows[0]) and [row["run_id"] for row in rows] == list(runner.load().run_id)
    assert all(words in err for words in ("from the kernel", "from the reference", "1 ok, 1 wrong"))


def test_bad_usage_prints_no_row(project):
    printed = project.cli("--json", "blok=1")
    assert (printed.code, printed.out) == (2, "") and "did you mean 'block'" in printed.err


def test_check_ends_with_its_faults(project):
    project.kernel(python="def reference(x): return 2 * abs(x)")
    printed = project.cli("check", "kernel=k", "--json", "backend=emulator", "fail_fast=true", "budget=300")
    *tried, fault = rows_in(printed.out)
    assert printed.code == 1 and not any(row["fault"] for row in tried) and "ok" in {row["status"] for row in tried}
    assert (fault["fault"], fault["status"], fault["size"]) == (True, "wrong", 1)


@pytest.mark.gpu
@needs("optuna")
def test_tune_ranks_its_finalists(on_gpu):
    on_gpu.kernel()
    rows = rows_in(on_gpu.cli("tune", "kernel=k", "size=4M", "block=32,256", "--json", "budget=20").out)
    assert len(rows) == len(runner.load()) and [row["block"] for row in rows if row["rank"] == 1] == [256]
