from pathlib import Path

import pytest

from onnx_matrix.cases import suites
from onnx_matrix.errors import UsageError
from support import CASES


def test_a_damaged_node_test_is_built_again(empty_cache, monkeypatch):
    def build_one_case(command, **settings):
        folder = Path(command[-1])
        (folder / "test_abs").mkdir(parents=True)
        (folder / "test_abs/output_0.pb").write_bytes(b"right")
        suites.storage.save(folder / suites.INDEX, {"test_abs": "Abs"})
        return 0, ""

    monkeypatch.setattr(suites.processes, "call", build_one_case)
    output = suites.suite_paths("onnx", (), print)[0] / "output_0.pb"
    output.write_bytes(b"wrong!")
    suites.suite_paths("onnx", (), print)
    assert output.read_bytes() == b"right"


def test_known_faults_are_the_shipped_cases(empty_cache):
    everything = suites.suite_paths("known-faults", (), print)
    padded = suites.suite_paths("known-faults", ("PAD",), print)
    assert CASES / "pad-avgpool" in padded and CASES / "fp16-conv-bias" in set(everything) - set(padded)
    assert suites.operator_of(CASES / "pad-avgpool") is None
    with pytest.raises(UsageError, match="Did you mean 'known-faults'"):
        suites.suite_paths("known_fault", (), print)
