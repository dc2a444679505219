import numpy as np
import pytest

from onnx_matrix.graph.traits import output_ports
from support import read_case, text_model, write_case

INPUTS = "float[2] x, float16[2] h, double[2] d, int64[2] i, bool c"
CONSTANTS = (
    "float16[2] wh = {15360, 16384}, float[2] w = {1, 2}, float s = {0.5}, bool off = {0}, int64 n = {3}"
)
BRANCH = "b () => (float[2] p, float[2] q) { p = RandomUniformLike(x) q = Relu(x) }"
BODY = """b (int64 k, bool go, float[2] p, float[2] q) => (bool on, float[2] p2, float[2] q2)
    { on = Identity(go) p2 = Relu(q) q2 = RandomUniformLike(q) }"""
FUNCTION = """<domain: "f", opset_import: ["" : 17]> Both <kind> (a) => (low, plain)
    { t = Cast<to: int = @kind>(a) low = Cast<to=1>(t) plain = Relu(a) }"""


def traits(nodes, kind="float"):
    model = text_model(f"g ({INPUTS}) => ({kind}[2] y) <{CONSTANTS}> {{ {nodes} }} {FUNCTION}")
    return output_ports(model)[0]


@pytest.mark.parametrize(
    ("nodes", "precision"),
    [
        ("t = Cast<to=10>(x) u = Exp(t) y = Cast<to=1>(u)", "float16"),
        ("y = Cast<to=1>(u) u = Exp(h)", "float16"),
        ("t = CastLike(x, h) y = CastLike(t, x)", "float16"),
        ("t = Cast<to=16>(x) y = Cast<to=1>(t)", "bfloat16"),
        ("t = Transpose(h) u = Exp(t) y = Cast<to=1>(u)", "float16"),
        ("y, z = f.Both<kind=10>(x)", "float16"),
        ("z, y = f.Both<kind=10>(x)", "float32"),
        ("unused = Exp(h) y = Exp(x)", "float32"),
        ("t = Cast<to=1>(wh) y = Add(x, t)", "float32"),
        ("t = Gather(wh, i) u = Cast<to=1>(t) y = Add(x, u)", "float32"),
        ("t = Exp(h) u = Shape(t) y = Reshape(x, u)", "float32"),
        ("t = Exp(h) u = ArgMax(t) y = Gather(x, u)", "float32"),
        ("t = Cast<to=10>(c) u = Cast<to=1>(t) y = Mul(x, u)", "float32"),
    ],
)
def test_precision_is_the_narrowest_type_that_an_output_is_rounded_to(nodes, precision):
    assert traits(nodes).precision == precision


def test_a_normalisation_of_doubles_computes_in_its_stash_type():
    assert traits("y = Exp(d)", "double").precision == "float64"
    assert traits("y = LayerNormalization(d, d)", "double").precision == "float32"
    assert traits("y = LayerNormalization<stash_type=11>(d, d)", "double").precision == "float64"


@pytest.mark.parametrize(
    ("nodes", "random"),
    [
        ("r = RandomNormalLike(x) y = Add(x, r)", True),
        ("r = RandomNormalLike(x) t = Shape(r) y = Reshape(x, t)", False),
        ("r = Bernoulli(x) z = NonZero(r) t = Shape(z) y = Cast<to=1>(t)", True),
        ("r = RandomNormalLike(x) y = CastLike(d, r)", False),
        ("y = Dropout(x, s)", False),
        ("mode = Identity(off) y = Dropout(x, s, mode)", False),
        ("y = Dropout(x, s, c)", True),
        (f"y, z = If<then_branch = {BRANCH}, else_branch = {BRANCH}>(c)", True),
        (f"z, y = If<then_branch = {BRANCH}, else_branch = {BRANCH}>(c)", False),
        (f"y, z = Loop<body = {BODY}>(n, c, x, x)", True),
        (f"y, z = Loop<body = {BODY.replace('Relu(q)', 'Relu(p)')}>(n, c, x, x)", False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_only_what_chance_reaches_is_random(nodes, random):
    assert traits(nodes).random == random


@pytest.mark.parametrize("training", [False, True])
def test_dropout_is_random_only_if_the_inputs_turn_it_on(tmp_path, empty_cache, training):
    model = text_model('g (float[2] x, bool c) => (float[2] y) { y = Dropout(x, "", c) }')
    case = read_case(write_case(tmp_path / "case", model, [np.float32([1, 2]), training]))
    assert case.model.outputs[0].random == training


@pytest.mark.parametrize(
    ("nodes", "quantised"),
    [
        ("q = QuantizeLinear(x, s) y = DequantizeLinear(q, s)", True),
        ("q = Cast<to=17>(x) y = Cast<to=1>(q)", True),
        ("y = com.microsoft.MatMulNBits<accuracy_level=4>(x, w, w)", True),
        ("q = QuantizeLinear(w, s) t = DequantizeLinear(q, s) y = Add(x, t)", False),
    ],
)
def test_only_rounding_an_activation_is_quantisation(nodes, quantised):
    assert traits(nodes).quantised == quantised
