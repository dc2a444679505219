"""Parts of a model are valid models that compute what they computed in the whole."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from onnx_matrix import arrays
from onnx_matrix.graph import subgraphs
from onnx_matrix.graph.subgraphs import Graph, ShapeMode
from onnx_matrix.storage import Blobs
from support import text_model

MODEL = """
g (float[N, 4] x, bool flag) => (float[N, 4] y) <float top = {0.5}, float[4] w = {1, 2, 3, 4}> {
    a = Neg(x)
    doubled = Add(w, w)
    b = Clip(a, "", top)
    size = Shape(b)
    c = Reshape(b, size)
    d = If(flag) <
        then_branch = yes () => (float[N, 4] t) { t = Mul(c, doubled) },
        else_branch = no () => (float[N, 4] e) { e = Identity(a) }
    >
    y = Relu(d)
}"""


@pytest.fixture
def whole(tmp_path):
    model, blobs = text_model(MODEL), Blobs(tmp_path)
    feeds = {"x": np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4), "flag": np.array(True)}
    flowed = ReferenceEvaluator(model).run(None, feeds, intermediate=True)
    known = {
        name: arrays.store(value, blobs) for name, value in flowed.items() if name not in ("", "top", "w")
    }
    return Graph(model), known, blobs


def cut(whole, nodes, shape_mode):
    graph, known, blobs = whole
    part, feeds = graph.extract(nodes, graph.ends(nodes), known, shape_mode, blobs)
    subgraphs.declare(part, known)
    return part, feeds


def test_every_subset_is_valid_and_gives_the_tensors_of_the_whole(whole):
    graph, known, blobs = whole
    for chosen in range(1, 2 ** len(graph.nodes)):
        part, feeds = cut(
            whole, {node for node in range(len(graph.nodes)) if chosen >> node & 1}, ShapeMode()
        )
        onnx.checker.check_model(part)
        outputs = ReferenceEvaluator(part).run(
            None, {name: arrays.load(v, blobs) for name, v in feeds.items()}
        )
        for entry, output in zip(part.graph.output, outputs, strict=True):
            assert arrays.store(output, blobs) == known[entry.name]


def test_what_a_branch_reads_from_outside_is_an_input_of_the_if(whole):
    assert whole[0].cuts({5}) == ["c", "doubled", "a"]


def test_tensors_inside_a_part_are_not_exposed(whole):
    assert whole[0].ends({0, 2}) == ["b"]
    assert whole[0].ends({0, 2}, every=True) == ["a", "b"]


def test_what_follows_from_weights_or_fixed_shapes_stays_constant(whole):
    part, feeds = cut(whole, {4, 5}, ShapeMode())
    assert {tensor.name for tensor in part.graph.initializer} == {"size", "doubled"}
    assert set(feeds) == {"a", "b", "flag"}


def test_dynamic_dimensions_can_be_kept(whole):
    part, feeds = cut(whole, {4}, ShapeMode({3: "N"}))
    assert set(feeds) == {"b", "size"}
    assert [dim.dim_param or dim.dim_value for dim in part.graph.input[0].type.tensor_type.shape.dim] == [
        "N",
        4,
    ]


def test_a_part_can_be_fitted_to_the_inputs_and_types_of_a_copy():
    part = text_model("g (float[2] x) => (float[2] y) { y = Add(x, x) }")
    copy = text_model("g (float16[2] x, float16[2] more) => (float16[2] y) { y = Add(x, more) }")
    subgraphs.fit(part, [*copy.graph.input, *copy.graph.output])
    subgraphs.share_inputs(part, copy)
    onnx.checker.check_model(part, full_check=True)
    assert (part.graph.input, part.graph.output) == (copy.graph.input, copy.graph.output)
    half = np.array([1.5, -2], np.float16)
    (got,) = ReferenceEvaluator(part).run(None, {"x": half, "more": half})
    assert (got.dtype, got.tolist()) == (np.float16, [3, -4])
