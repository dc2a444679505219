import onnx.parser
import pytest

from onnx_matrix.graph.products import may_round
from onnx_matrix.graph.proto import all_nodes
from onnx_matrix.graph.regions import QuantisedGraph

WEIGHTS = "<uint8[2,2] w = {1, 2, 3, 4}, float[2] s = {1, 1}, float[2] b = {1, 2}>"


def graph_of(nodes):
    text = f'<ir_version: 10, opset_import: ["": 21]> g (float[n] x) => (float[n] y) {WEIGHTS} {{ {nodes} }}'
    return QuantisedGraph(onnx.parser.parse_model(text))


def product(level):
    return f"com.microsoft.MatMulNBits<block_size = 32, accuracy_level = {level}>"


BIASED = f"h = Relu(x) p = {product(4)}(h, w, s) a = Add(b, p) y = Tanh(a)"


@pytest.mark.parametrize(
    ("nodes", "block_size"),
    [
        (f"y = {product(4)}(x, w, s)", 32),
        (f"y = {product(1)}(x, w, s)", 0),
        ("d = DequantizeLinear<block_size = 16>(w, s) y = MatMul(x, d)", 16),
    ],
)
def test_a_product_may_round_in_blocks_only_where_the_model_allows(nodes, block_size):
    assert graph_of(nodes).products["y"].block_size == block_size


def test_weights_with_one_scale_make_no_such_product():
    assert not graph_of("d = DequantizeLinear(w, s) y = MatMul(x, d)").cuts


@pytest.mark.parametrize(
    ("cuts", "results"), [(["h", "p", "a"], ["p"]), (["h", "a"], ["a"]), (["h"], []), (["p", "a"], [])]
)
def test_a_product_is_checked_between_the_cuts_that_a_cell_shows(cuts, results):
    graph = graph_of(BIASED)
    assert list(graph.cuts) == ["h", "p", "a"]
    assert [each.result for each in graph.products_between(cuts)] == results
    assert graph.extent("a", cuts).rounds_inside == (cuts == ["h"])


@pytest.mark.parametrize("names", [["h", "p"], ["h"]])
def test_a_severed_model_rounds_nothing_even_where_it_is_not_cut(names):
    graph = graph_of(BIASED)
    severed = graph.severed({name: graph.cuts[name] for name in names})
    assert any(map(may_round, graph.nodes)) and not any(map(may_round, all_nodes(severed)))
