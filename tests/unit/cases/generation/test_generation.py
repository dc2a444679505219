import hashlib

import numpy as np
import pytest
from onnx import numpy_helper

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Generation, InputRule
from onnx_matrix.cases.generation.draws import Draws
from onnx_matrix.errors import InputError
from onnx_matrix.values import DTYPES
from support import read_case, text_model


@pytest.fixture
def generate(tmp_path, empty_cache):
    def inputs_of(graph, weights=None, sample=0, **settings):
        model = text_model(graph) if isinstance(graph, str) else graph
        for name, shape in (weights or {}).items():
            model.graph.initializer.append(numpy_helper.from_array(np.ones(shape, np.float32), name))
        (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
        case = read_case(tmp_path / "m.onnx", generation=Generation(**settings))
        assert case.generated and not case.has_expected
        values = case.data_sets[sample].inputs
        return {name: arrays.load(value, storage.cached_blobs()) for name, value in values.items()}

    return inputs_of


TWO = "g (float[batch, n] x, float[batch, m, 3] y) => (float[] a, float[] b) { a = Relu(x) b = Relu(y) }"


def test_the_stream_is_pinned_so_that_shards_agree():
    draws = Draws(0, 0, "x")
    drawn = [draws.bell(500), draws.uniform(500, -1, 2), draws.integers(500, -5, 9), draws.distinct(9, 50)]
    digest = hashlib.sha256(repr([part.tolist() for part in drawn]).encode()).hexdigest()
    assert digest[:16] == "f778c32081b28b7c"


def test_floats_have_mean_zero_and_variance_one():
    values = Draws(0, 0, "x").bell(100_000)
    assert abs(values.mean()) < 0.01 and abs(values.std() - 1) < 0.01


def test_seeds_and_samples_differ_and_a_rule_touches_one_input(generate):
    first = generate(TWO)
    assert np.array_equal(first["x"], generate(TWO, samples=2)["x"])
    assert not np.array_equal(first["x"], generate(TWO, seed=1)["x"])
    assert not np.array_equal(first["x"], generate(TWO, samples=2, sample=1)["x"])
    ruled = generate(TWO, inputs={"x": InputRule(range=(5, 6))})
    assert np.array_equal(first["y"], ruled["y"]) and 5 <= ruled["x"].min() < ruled["x"].max() <= 6


def test_dynamic_sizes_are_distinct_above_one_and_shared_by_name(generate):
    x, y = generate(TWO).values()
    assert x.shape[0] == y.shape[0] and len({1, x.shape[0], x.shape[1], y.shape[1]}) == 4


def test_a_shape_sets_its_named_dimensions_for_other_inputs(generate):
    x, y = generate(TWO, dims={"m": 4}, inputs={"x": InputRule(shape=(7, 1))}).values()
    assert (x.shape, y.shape) == ((7, 1), (7, 4, 3))


def test_dimensions_that_must_agree_do(generate):
    graph = """g (float[unk__1, unk__2] a, float[unk__3, unk__4] b, float[p, q] c, float[r, s] d)
        => (float[] y, float[] z) { y = Concat<axis=0>(a, b) t = Add(c, d) z = MatMul(t, w) }"""
    a, b, c, d = generate(graph, {"w": (6, 2)}).values()
    assert a.shape == b.shape and c.shape == d.shape and c.shape[1] == 6


def test_an_image_survives_its_strides_and_has_the_weights_channels(generate):
    layers = " ".join(f"t{n + 1} = Conv<strides=[2, 2]>(t{n}, k)" for n in range(5))
    (image,) = generate(
        f"g (float[b, c, h, w] t0) => (float[] t5) {{ {layers} }}", {"k": (3, 3, 3, 3)}
    ).values()
    _, channels, height, width = image.shape
    assert channels == 3 and height != width and height % 32 == width % 32 == 0 and min(height, width) >= 63


def test_a_vision_transformer_gets_one_patch_for_each_position(generate):
    graph = "g (float[b, c, h, w] x) => (float[] y) { y = Conv<strides=[4, 4]>(x, k) }"
    assert generate(graph, {"k": (8, 3, 4, 4), "positions": (1, 50, 8)})["x"].shape[1:] == (3, 28, 28)


@pytest.mark.parametrize(
    ("kind", "nodes", "highest"),
    [
        ("int64", "y = Gather(table, i)", 39),
        ("int64", "y = Gather<axis=1>(table, i)", 4),
        ("int32", "a = Cast<to=7>(i) b = Flatten(a) y = Gather(table, b)", 39),
        ("float", "a = Cast<to=7>(i) y = Gather(table, a)", 39),
        ("int64", "c = Constant<value_int=2>() a = Add(i, c) y = Gather(table, a)", 37),
        ("int64", "t = Transpose(table) y = Gather(t, i)", 4),
        ("int64", "z = Gather(table, i) y = Gather<axis=1>(table, i)", 4),
        ("int64", "a = Mul(i, i) y = Gather(table, a)", 1),
    ],
)
def test_indices_cover_their_table_and_stay_inside(generate, kind, nodes, highest):
    indices = generate(f"g ({kind}[30, 30] i) => (float[] y) {{ {nodes} }}", {"table": (40, 5)})["i"]
    assert sorted(set(indices.ravel().tolist())) == list(range(highest + 1))


def test_scatter_indices_never_repeat(generate):
    graph = """g (float[3, 9] x, int64[3, 8] i, float[3, 8] u, int64[20, 2] j, float[20] v)
        => (float[] y, float[] z) { y = ScatterElements<axis=1>(x, i, u) z = ScatterND(x, j, v) }"""
    made = generate(graph)
    assert all(len(set(row)) == 8 and max(row) < 9 for row in made["i"].tolist())
    assert len(np.unique(made["j"], axis=0)) == 20 and (made["j"] < (3, 9)).all()


def test_an_encoder_gets_padding_and_two_segments(generate):
    graph = """g (int64[b, s] attention_mask, int64[b, s] token_type_ids, int64[b] lengths)
        => (float[] y) { y = Gather(types, token_type_ids) }"""
    mask, types, lengths = generate(graph, {"types": (2, 4)}).values()
    assert mask[0].all() and mask[:, 0].all() and not mask[1].all() and (np.diff(mask) <= 0).all()
    assert set(types.ravel()) == {0, 1} and (np.diff(types) >= 0).all()
    assert lengths.max() == mask.shape[1] and lengths.min() > 0


@pytest.mark.parametrize("total", ["past_sequence_length + 1", "total_sequence_length", ""])
def test_a_decoders_mask_covers_past_and_new_tokens(generate, total):
    model = text_model("""g (int64[b, s] input_ids, int64[b, t] attention_mask, int64[b, s] position_ids,
        float[b, 2, past_sequence_length, 4] past_key_values_0) => (int64[] y) { y = Identity(input_ids) }""")
    model.graph.input[1].type.tensor_type.shape.dim[1].dim_param = total
    ids, mask, positions, past = generate(model).values()
    assert mask.all() and mask.shape[1] == ids.shape[1] + past.shape[2]
    assert positions[1].tolist() == list(range(past.shape[2], mask.shape[1]))


@pytest.mark.parametrize(
    ("nodes", "positive"),
    [
        ("y = Log(x)", True),
        ("a = Transpose(x) b = ReduceSum(a) y = Sqrt(b)", True),
        ("y = Div(w, x)", True),
        ("c = Constant<value_float=0.5>() y = Pow(x, c)", True),
        ("c = Constant<value_float=2.0>() y = Pow(x, c)", False),
        ("y = Div(x, w)", False),
        ("a = Mul(x, x) b = ReduceMean(a) y = Sqrt(b)", False),
    ],
)
def test_values_are_positive_only_where_an_operator_needs_it(generate, nodes, positive):
    assert (
        generate(f"g (float[200] x) => (float[] y) {{ {nodes} }}", {"w": (1,)})["x"].min() > 0
    ) == positive


def test_a_shape_input_keeps_the_element_count(generate):
    x, shape = generate("g (float[n, 4, 5] x, int64[2] s) => (float[] y) { y = Reshape(x, s) }").values()
    assert shape.prod() == x.size and shape.min() > 1


@pytest.mark.parametrize("number", DTYPES, ids=DTYPES.values())
def test_every_type_gets_varied_finite_values(generate, number):
    model = text_model("g (float[64] x) => (float[64] y) { y = Identity(x) }")
    model.graph.input[0].type.tensor_type.elem_type = number
    x = generate(model)["x"]
    assert arrays.dtype_name(x) == DTYPES[number] and len(set(x.tolist())) > 1
    assert x.dtype == object or np.isfinite(x.astype(complex)).all()


def test_containers_and_defaults(generate):
    made = generate(
        """g (seq(float[2]) s, optional(seq(int32[1])) o, map(string, float[]) m, float[1] w) => (float[] y)
        { y = Identity(w) }""",
        {"w": (1,)},
    )
    assert list(made) == ["s", "o", "m"] and [len(made[name]) for name in made] == [3, 3, 3]
    assert made["m"]["a"].shape == () and made["o"][0].dtype == np.int32


@pytest.mark.parametrize("kind", ["float16", "bfloat16", "float"])
def test_rounding_does_not_leave_a_range(generate, kind):
    graph = f"g ({kind}[5000] x) => ({kind}[] y) {{ y = Identity(x) }}"
    x = generate(graph, inputs={"x": InputRule(range=(0.1, 0.11))})["x"].astype(float)
    assert 0.1 <= x.min() < x.max() <= 0.11


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"dims": {"btch": 2}}, "Did you mean 'batch'"),
        ({"inputs": {"X": InputRule()}}, "Did you mean 'x'"),
        ({"inputs": {"y": InputRule(shape=(2, 2, 4))}}, r"expects float32\[batch, m, 3\]"),
        ({"inputs": {"x": InputRule(shape=(2, 2))}, "dims": {"n": 3}}, "one size"),
        ({"inputs": {"x": InputRule(range=(2, 1))}}, "lower first"),
        ({"inputs": {"x": InputRule(range=(0, 1e60))}}, "does not fit"),
        ({"dims": {"n": 10**12}}, "at most 4 are generated; the largest is 'x'"),
        ({"samples": 10**9}, "1 to 10,000"),
    ],
)
def test_impossible_rules_are_refused(generate, settings, said):
    with pytest.raises(InputError, match=said):
        generate(TWO, **settings)
