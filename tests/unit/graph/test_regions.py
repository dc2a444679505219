import numpy as np
from onnx.reference import ReferenceEvaluator

from onnx_matrix.graph.regions import QuantisedGraph, own_value
from support import text_model

CHAIN = """g (float[2] x) => (float[2] y) <float s = {0.5}, int8 z = {3}, float[2] b = {BIAS}> {
    q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)
    bq = QuantizeLinear(b, s, z)  bd = DequantizeLinear(bq, s, z)
    [sum] t = Add(d, bd)  [bend] u = Relu(t)
    r = QuantizeLinear(u, s, z)  y = DequantizeLinear(r, s, z) }"""


def chain(bias="1, 2"):
    return QuantisedGraph(text_model(CHAIN.replace("BIAS", bias), 19, 9))


def test_activations_are_cut_and_weights_are_not():
    assert [(cut.name, cut.dtype, cut.zero_point) for cut in chain().cuts.values()] == [
        ("q", "int8", 3),
        ("r", "int8", 3),
    ]


def test_a_severed_model_computes_each_cut_from_the_given_ones_in_steps():
    graph = chain()
    feeds = {"x": np.float32([0.3, 0.4]), "q": np.int8([13, 23]), "r": np.int8([4, 5])}
    names = [own_value("q"), own_value("r"), "y"]
    values = ReferenceEvaluator(graph.severed(graph.cuts)).run(names, feeds)
    np.testing.assert_allclose(values, [[0.6, 0.8], [12, 24], [0.5, 1]], rtol=1e-6)


def test_a_rounding_that_is_not_cut_joins_two_regions():
    graph = chain()
    whole = graph.extent("r", ["q", "r"])
    assert (whole.nodes, whole.inputs, whole.outputs) == (("Add 'sum'", "Relu 'bend'"), ("q",), ("y",))
    assert not whole.rounds_inside and graph.extent("r", ["r"]).rounds_inside


def test_a_dynamic_rounding_is_cut_before_and_after():
    model = text_model("""g (float[2] x) => (float[2] y) {
        a = Tanh(x)  q, s, z = DynamicQuantizeLinear(a)  y = DequantizeLinear(q, s, z) }""")
    graph = QuantisedGraph(model)
    assert list(graph.cuts) == ["a", "q"]
    assert not graph.extent("y", ["a"]).rounds_inside and graph.extent("y", []).rounds_inside


def test_a_scale_for_each_channel_is_no_cut():
    model = text_model("""g (float[1,2] x) => (uint8[1,2] y) <float[2] s = {1, 2}, uint8[2] z = {0, 0}> {
        y = QuantizeLinear(x, s, z) }""")
    assert not QuantisedGraph(model).cuts


def test_an_edited_constant_is_traced_to_the_node_that_uses_it():
    assert chain("1, 3").edited_nodes("r", ["q", "r"], chain()) == ("Add 'sum'",)
    assert chain().edited_nodes("r", ["q", "r"], chain()) == ()


def test_a_constant_that_moved_to_external_data_is_no_edit():
    moved = chain().model
    bias = moved.graph.initializer[-1]
    bias.ClearField("float_data")
    bias.data_location = bias.EXTERNAL
    assert QuantisedGraph(moved).edited_nodes("r", ["q", "r"], chain()) == ()
