"""Votes that float32 may have swayed, with cells that do as they are told."""

from dataclasses import replace

import numpy as np

from support import read_case, text_model, write_case
from support.witnesses import ScriptedRunner, X, golden_of, right, scripted_cells, wrong


def infinite(x):
    return x * np.float32(np.inf)


class WideningRunner(ScriptedRunner):
    """TVM is right in float64, and does not run the copy that shows which node is wrong."""

    def _run(self, request):
        outputs = request.case.model.output_names
        if request.cell.runtime == "tvm" and "Cast" in request.case.model.ops:
            return ScriptedRunner({"tvm": right if len(outputs) == 1 else "error"})._run(request)
        return super()._run(request)


def softmax_case(tmp_path):
    model = text_model("g (float[50] x) => (float[50] y) { y = Softmax(x) }")
    return read_case(write_case(tmp_path / "softmax", model, [X]))


def test_runtimes_cannot_outvote_a_number_with_an_infinity(tmp_path, empty_cache):
    case = softmax_case(tmp_path)
    assert golden_of(case, scripted_cells(reference=right, ort=wrong, openvino=wrong)).origin == "settled"
    overflowing = scripted_cells(reference=right, ort=infinite, openvino=infinite)
    assert golden_of(case, overflowing).origin == "disputed"


def test_openvino_cannot_outvote_the_digits_of_float64(tmp_path, empty_cache):
    def rounded(x):
        return right(x).astype(np.float32).astype(np.float64)

    model = text_model("g (double[50] x) => (double[50] y) { y = Neg(x) }")
    case = read_case(write_case(tmp_path / "double", model, [X.astype(np.float64) / 3]))
    assert golden_of(case, scripted_cells(reference=right, ort=wrong, openvino=wrong)).origin == "settled"
    in_float32 = scripted_cells(reference=right, ort=rounded, openvino=rounded)
    assert golden_of(case, in_float32).origin == "disputed"


def test_a_vote_that_changes_in_float64_does_not_count(tmp_path, empty_cache):
    runner = WideningRunner({"reference": right, "ort": wrong, "openvino": wrong, "tvm": wrong})
    assert golden_of(softmax_case(tmp_path), replace(scripted_cells(), runner=runner)).origin == "disputed"


def test_a_dispute_over_a_specified_operator_is_left_to_the_cells(case, tmp_path):
    model = text_model(
        "g (float[50] x) => (float[50] y) { y = ai.onnx.ml.Binarizer(x) }", domains=', "ai.onnx.ml" : 1'
    )
    specified = read_case(write_case(tmp_path / "specified", model, [X]))
    goldens = [golden_of(each, scripted_cells(reference=right, ort=wrong)) for each in (specified, case)]
    assert [(each.origin, each.follows_specification) for each in goldens] == [
        ("disputed", True),
        ("disputed", False),
    ]
