import json

import pytest

import runner
from tests.support import ROOT, needs

pytestmark = needs("torch", "triton")
NOTEBOOK = ROOT / "examples/three_ways.ipynb"


def assert_its_verdicts():
    rows = runner.load().sort_values("timestamp")
    expected = {"relu_squared": "ok", "in_triton": "ok", "in_cuda": "ok", "lambda": "wrong"}
    assert dict(zip(rows.kernel, rows.status, strict=True)) == expected, list(rows.message)


@needs("nbclient", "ipykernel")
def test_the_notebook_runs_in_jupyter(project, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    nbclient.NotebookClient(nbformat.read(NOTEBOOK, 4), timeout=600).execute()
    assert_its_verdicts()


@pytest.mark.gpu
def test_its_cells_run_as_a_script(on_gpu):
    cells = json.loads(NOTEBOOK.read_text())["cells"]
    on_gpu.write("cells.py", "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"))
    _, err = on_gpu.spawn("cells.py").communicate()
    assert "Traceback" not in err
    assert_its_verdicts()
