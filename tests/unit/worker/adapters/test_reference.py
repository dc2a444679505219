"""Each known fault of onnx.reference, against the value that the specification gives."""

import math

import numpy as np
import pytest

from onnx_matrix.worker.adapter import Unsupported
from onnx_matrix.worker.adapters import reference
from support import text_model
from support.reference_faults import FAULTS


def run(tmp_path, model, x):
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    return reference.open_model({"model": str(tmp_path / "model.onnx"), "options": {}}).run({"x": x})["y"]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_worked_round(tmp_path, name):
    model, x, want = FAULTS[name]
    np.testing.assert_allclose(run(tmp_path, model, x), want, rtol=1e-5, atol=1e-6, strict=True)


def test_erf_keeps_float64(tmp_path):
    model = text_model("g (double[1] x) => (double[1] y) { y = Erf(x) }")
    assert run(tmp_path, model, np.array([0.3])) == math.erf(0.3)


def test_far_values_saturate_with_a_scale_for_each_block(tmp_path):
    ports = "g (float[3] x) => (uint8[3] y) <float[2] s = {1e10, 1}>"
    model = text_model(f"{ports} {{ y = QuantizeLinear<axis=0, block_size=2>(x, s) }}", 21, 10)
    assert run(tmp_path, model, np.float32([3e10, 1e30, 3e10])).tolist() == [3, 255, 255]


def test_a_cast_to_float16_still_rounds(tmp_path):
    model = text_model("g (float[1] x) => (float[1] y) { h = Cast<to=10>(x) a = Abs(h) y = Cast<to=1>(a) }")
    assert run(tmp_path, model, np.float32([2049])) == 2048


def test_float16_in_a_sequence_comes_out_as_declared(tmp_path):
    model = text_model("g (float16[1] x) => (seq(float16[1]) y) { n = Neg(x) y = SequenceConstruct(x, n) }")
    assert [(item.dtype, item[0]) for item in run(tmp_path, model, np.float16([2]))] == [
        (np.float16, 2),
        (np.float16, -2),
    ]


def test_an_operator_that_is_not_supplied_is_unsupported(tmp_path):
    model = text_model(
        "g (float[1] x) => (float[1] y) { y = com.microsoft.Inverse(x) }", domains=', "com.microsoft" : 1'
    )
    with pytest.raises(Unsupported):
        run(tmp_path, model, np.float32([1]))


def test_a_supplied_operator_runs_and_keeps_float16_wide_unless_fixes_are_off(tmp_path):
    nodes = "g = com.microsoft.BiasGelu(x, one) y = Sub(g, x)"
    graph = f"g (float16[1] x) => (float16[1] y) <float16[1] one = {{15360}}> {{ {nodes} }}"
    assert run(tmp_path, text_model(graph, domains=', "com.microsoft" : 1'), np.float16([2048])) == 1
    with pytest.raises(Unsupported):
        reference.open_model({"model": str(tmp_path / "model.onnx"), "options": {"fixes": "off"}})


def test_a_string_normalizer_keeps_accents_and_drops_only_whole_stop_words(tmp_path):
    node = 'StringNormalizer<case_change_action="UPPER", stopwords=["The"]>'
    model = text_model(f"g (string[4] x) => (string[N] y) {{ y = {node}(x) }}")
    texts = np.array(["tHE", "the café", "", "straße"], object)
    assert run(tmp_path, model, texts).tolist() == ["THE CAFÉ", "", "STRAßE"]
