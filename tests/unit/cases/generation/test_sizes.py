import pytest

from onnx_matrix.cases import InputRule
from support import text_model

TWO = "g (float[batch, n] x, float[batch, m, 3] y) => (float[] a, float[] b) { a = Relu(x) b = Relu(y) }"


def test_dynamic_sizes_are_distinct_above_one_and_shared_by_name(generate):
    x, y = generate(TWO).values()
    assert x.shape[0] == y.shape[0] and len({1, x.shape[0], x.shape[1], y.shape[1]}) == 4


def test_a_shape_sets_its_named_dimensions_for_other_inputs(generate):
    x, y = generate(TWO, dims={"m": 4}, inputs={"x": InputRule(shape=(7, 1))}).values()
    assert (x.shape, y.shape) == ((7, 1), (7, 4, 3))


@pytest.mark.parametrize("total", ["past_sequence_length + 1", "total_sequence_length", ""])
def test_a_decoders_mask_covers_past_and_new_tokens(generate, total):
    model = text_model("""g (int64[b, s] input_ids, int64[b, t] attention_mask, int64[b, s] position_ids,
        float[b, 2, past_sequence_length, 4] past_key_values_0) => (int64[] y) { y = Identity(input_ids) }""")
    model.graph.input[1].type.tensor_type.shape.dim[1].dim_param = total
    ids, mask, positions, past = generate(model).values()
    assert mask.all() and mask.shape[1] == ids.shape[1] + past.shape[2]
    assert positions[1].tolist() == list(range(past.shape[2], mask.shape[1]))
