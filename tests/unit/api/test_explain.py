import sys

import onnx_matrix
from onnx_matrix.api import checkers
from support import CASES
from support.scripted import RuledRunner


def test_a_hang_is_waited_for_as_often_as_it_is_reported(empty_cache, tmp_path, monkeypatch):
    runner = RuledRunner(lambda request: "timeout")
    monkeypatch.setattr(checkers, "LocalRunner", lambda *arguments: runner)
    options = onnx_matrix.Options(build=f"mine=python:{sys.executable}", results=tmp_path / "results")
    explanation = onnx_matrix.explain(CASES / "pad-avgpool", "ort@mine", options, steps=())
    assert explanation.repeats == "The same in 2 runs, each a new process."
    assert len(runner.requests) == 2
