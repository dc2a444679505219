import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.packages import pypi
from onnx_matrix.packages.pypi import wheels
from onnx_matrix.platforms import gpu
from onnx_matrix.runtimes import RUNTIMES, BugFacts
from support import ROOT
from support.runtime_checks import PLAIN, run

CELLS = [
    Cell("tvm", "0.26.0"),
    Cell("tvm", "0.26.0", cuda=True),
    Cell("openvino", "2025.4.1"),
    Cell("tensorrt", "10.8.0.43", cuda=True),
]


def trt(version, build=None, **options):
    return Cell("tensorrt", version, cuda=True, build=build).with_options(**options)


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_a_bug_report_has_the_facts_under_its_projects_headings(cell):
    ran = {"version": "9.9.9", "system": "Linux 6", "python": "3.11.1"}
    facts = BugFacts(cell, "<what>", "<steps>", "<expected>", "<actual>", ran, (), "<latest>", "<others>")
    text = "\n".join(body for _, body in RUNTIMES[cell.runtime].issue(facts))
    for part in ("<what>", "<steps>", "<expected>", "<actual>", "<latest>", "<others>", "9.9.9", "Linux 6"):
        assert part in text


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_every_choice_gives_a_script_that_defines_open_model(cell):
    runtime = RUNTIMES[cell.runtime]
    variants = [{option.name: choice} for option in runtime.options for choice in option.choices]
    for options in [{}, *variants]:
        names = {}
        exec(runtime.script(cell.with_options(**options)), names)
        assert names["open_model"].__code__.co_varnames[0] == "model_path"


@pytest.mark.parametrize("cell", [trt("8.6.1"), trt("10.8.0.43", via="docker"), CELLS[1]], ids=str)
def test_without_a_gpu_nothing_is_fetched(cell, monkeypatch, empty_cache, tmp_path):
    fetched = []
    monkeypatch.setattr(gpu, "_ask_the_driver", lambda: {"error": None})
    monkeypatch.setattr(wheels, "install", lambda *what: fetched.append(what))
    monkeypatch.setattr(pypi, "releases", lambda *what, **how: fetched.append(what))
    runner = LocalRunner()
    outcome = run(runner, cell, PLAIN.case(tmp_path))
    runner.close()
    assert (outcome.state, outcome.reason, fetched) == ("unavailable", "no-gpu", [])


def test_the_manual_has_every_option():
    manual = (ROOT / "docs" / "runtimes.md").read_text()
    for runtime in RUNTIMES.values():
        section = manual.partition(f"\n## {runtime.title}\n")[2].partition("\n## ")[0]
        assert section, runtime.title
        assert [option.name for option in runtime.options if f"`{option.name}=`" not in section] == []
