"""The mark on a pass that rests on its own runtime."""

import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.judging import Golden, Verdict, Witness
from onnx_matrix.judging.independence import marked
from onnx_matrix.judging.verdict import Unwitnessed

ORT = Witness("ort", (), Cell("ort", "1.32.0"))
SINGLE = Golden("single", "", ORT)
PARTIAL = Golden("partial", "", ORT, unwitnessed=Unwitnessed("ort", ("own.Gap",), ("If", "Neg")))
DRAWN = Golden("checked", "", ORT, unwitnessed=Unwitnessed("ort", random_outputs=("noise",)))


@pytest.mark.parametrize(
    ("golden", "verdict", "words"),
    [
        (SINGLE, Verdict("pass"), "Rests on ONNX Runtime alone:"),
        (SINGLE, Verdict("pass", "varies"), "Rests on ONNX Runtime alone:"),
        (PARTIAL, Verdict("pass"), "for own.Gap, the subgraphs that hold them (If, Neg):"),
        (DRAWN, Verdict("pass", seeded=("noise",)), "for the random outputs (noise):"),
    ],
)
def test_a_pass_says_what_rests_on_its_runtime(golden, verdict, words):
    result = marked(verdict, golden, "ort")
    assert (result.status, result.reason) == ("pass", "runtime-alone")
    assert words in result.detail


@pytest.mark.parametrize(
    ("golden", "verdict", "runtime"),
    [
        (SINGLE, Verdict("pass"), "openvino"),
        (SINGLE, Verdict("mismatch", "values"), "ort"),
        (DRAWN, Verdict("pass"), "ort"),
        (Golden("cell", "", ORT), Verdict("pass"), "ort"),
        (Golden("checked", "", ORT), Verdict("pass"), "ort"),
    ],
)
def test_any_other_verdict_stays(golden, verdict, runtime):
    assert marked(verdict, golden, runtime) == verdict
