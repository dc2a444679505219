"""What a release stored must open in every later one. Each format has a folder under stored/."""

import onnx_matrix
from onnx_matrix import Options, arrays
from onnx_matrix.evidence import recorded
from support import ROOT, read_case

FORMAT_1 = ROOT / "tests/stored/format-1"


def test_a_results_folder_of_format_1(empty_cache):
    run = onnx_matrix.collect(FORMAT_1 / "run")
    assert [(str(r.cell), r.status, r.expected) for r in run.results] == [
        ("ort@1.20.1", "mismatch", True),
        ("ort@1.21.0", "pass", True),
    ]
    assert (run.exit_code, run.evidence["model"].golden.origin) == (0, "checked")
    assert run.results[0].outcome.ran["version"] == "1.20.1"
    assert onnx_matrix.collect(FORMAT_1 / "run", Options(atol=7.5)).results[0].status == "pass"


def test_a_recorded_golden_of_format_1(empty_cache, blobs):
    case = read_case(FORMAT_1 / "model.onnx", inputs=(str(FORMAT_1 / "inputs"),))
    golden = recorded.read(FORMAT_1 / "golden", case)
    assert arrays.load(golden.witness.outputs[0]["y"], blobs)[0, 0, 3, 3] == 6
