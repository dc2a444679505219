import numpy as np
import pytest

from onnx_matrix import arrays
from onnx_matrix.cases import InputRule
from onnx_matrix.values import DTYPES
from support import text_model


def test_an_encoder_gets_padding_and_two_segments(generate):
    graph = """g (int64[b, s] attention_mask, int64[b, s] token_type_ids, int64[b] lengths)
        => (float[] y) { y = Gather(types, token_type_ids) }"""
    mask, types, lengths = generate(graph, {"types": (2, 4)}).values()
    assert mask[0].all() and mask[:, 0].all() and not mask[1].all() and (np.diff(mask) <= 0).all()
    assert set(types.ravel()) == {0, 1} and (np.diff(types) >= 0).all()
    assert lengths.max() == mask.shape[1] and lengths.min() > 0


@pytest.mark.parametrize("number", DTYPES, ids=DTYPES.values())
def test_every_type_gets_varied_finite_values(generate, number):
    model = text_model("g (float[64] x) => (float[64] y) { y = Identity(x) }")
    model.graph.input[0].type.tensor_type.elem_type = number
    x = generate(model)["x"]
    assert arrays.dtype_name(x) == DTYPES[number] and len(set(x.tolist())) > 1
    assert x.dtype == object or np.isfinite(x.astype(complex)).all()


@pytest.mark.parametrize("kind", ["float16", "bfloat16", "float"])
def test_rounding_does_not_leave_a_range(generate, kind):
    graph = f"g ({kind}[5000] x) => ({kind}[] y) {{ y = Identity(x) }}"
    x = generate(graph, inputs={"x": InputRule(range=(0.1, 0.11))})["x"].astype(float)
    assert 0.1 <= x.min() < x.max() <= 0.11
