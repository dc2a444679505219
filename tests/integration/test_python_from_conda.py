import pytest

from onnx_matrix import platforms, runtimes, scope, storage
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import Request
from onnx_matrix.packages import pythons
from support import CASES, read_case


@pytest.fixture(autouse=True)
def no_python_here(monkeypatch):
    monkeypatch.setenv("ONNX_MATRIX_PYTHONS", "conda")
    scope.forget()
    yield
    scope.forget()


def test_a_missing_python_comes_from_conda_forge(runner):
    cell = Cell("ort", "1.14.1")
    [outcome] = runner.run_many([Request(cell, read_case(CASES / "pad-avgpool"), fresh=True)])
    assert (outcome.state, outcome.ran["python"][:5]) == ("ok", "3.10.")
    environment = platforms.prepare(runtimes.requirements_of(cell), runtimes.target_of(cell), print)
    assert environment.interpreter.startswith(str(storage.cache_root() / "tools"))


def test_a_channel_that_lacks_it_leaves_nothing_half_made(empty_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("ONNX_MATRIX_CONDA_CHANNEL", (tmp_path / "absent").as_uri())
    with pytest.raises(Unavailable, match=r"Cannot fetch python-3\.10"):
        pythons.install("3.10", print)
    assert not list(empty_cache.glob("tools/*"))
