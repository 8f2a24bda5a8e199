"""Records Nsight Compute's counts of the patterns. On an H100: python -m tests.backends.transactions.record"""

import json
import tempfile
from pathlib import Path

import runner
from tests.backends.transactions.patterns import KERNEL, PATTERNS

RECORDED = Path(__file__).with_name("h100.json")


def counts(backend, output):
    """By pattern and space: the transactions, and the ideal ones."""
    row = runner.run(kernel=KERNEL, backend=backend, profile=True, output=str(output)).iloc[0]
    assert row.profiled_by == {"cuda": "nsight", "emulator": "emulator"}[backend], (row.message, row.warnings)
    found = {pattern: {} for pattern in PATTERNS.values()}
    for line in row.lines:
        assert line["file"].endswith(".cu"), line
        if pattern := PATTERNS.get(line["line"]):
            found[pattern][line["space"]] = [line["transactions"], line["ideal_transactions"]]
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        entries = (f"{json.dumps(key)}: {json.dumps(own)}" for key, own in counts("cuda", folder).items())
        RECORDED.write_text("{\n" + ",\n".join(entries) + "\n}\n")
