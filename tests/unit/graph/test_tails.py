import onnx.parser
import pytest

from onnx_matrix.graph.tails import output_floors

CONSTANTS = "<float one = {1}, float half = {0.5}, float tiny = {1e-9}, float minus = {-1}, bool yes = {1}>"
THEN = "then_branch = one () => (float[4] a) { a = Sigmoid(x) }"
ELSE = "else_branch = other () => (float[4] b) { b = Abs(x) }"


def floor_of(nodes):
    text = f'<ir_version: 9, opset_import: ["": 20]> g (float[4] x) => (float[4] y) {CONSTANTS} {{ {nodes} }}'
    (floor,) = output_floors(onnx.parser.parse_model(text))
    return pytest.approx((floor.anywhere, floor.negative), rel=1e-3, abs=0)


@pytest.mark.parametrize(
    ("nodes", "floor"),
    [
        ("y = Sigmoid(x)", 2.4e-7),
        ("p = Sigmoid(x) t = Transpose(p) y = Concat<axis = 0>(x, t)", 2.4e-7),
        ("p = Sigmoid(x) y = Sub(one, p)", 2.4e-7),
        ("p = Sigmoid(x) y = Mul(p, p)", 4.8e-7),
        ("p = Sigmoid(x) y = Mul(tiny, p)", 2.4e-16),
        ("p = Sigmoid(x) y = Div(p, half)", 4.8e-7),
        ("t = Tanh(x) y = Sub(one, t)", 4.8e-7),
        ("e = Erf(x) s = Add(e, one) y = Mul(s, half)", 2.4e-7),
        ("y = Softmax(x)", 1.2e-38),
        ('l, p = LinearClassifier<post_transform = "LOGISTIC">(x) n = Normalizer(p) y = ZipMap(n)', 2.4e-7),
        ("y = TreeEnsemble<post_transform = 1>(x)", 1.2e-38),
        ("l, y = SVMClassifier<prob_a = [1.0]>(x)", 2.4e-7),
        (f"y = If(yes) <{THEN}, {ELSE}>", 2.4e-7),
    ],
)
def test_the_error_of_a_tail_reaches_the_output_in_its_own_size(nodes, floor):
    assert floor_of(nodes) == (floor, floor)


@pytest.mark.parametrize(
    "nodes", ["y = Gelu(x)", "p = Sigmoid(x) y = Mul(x, p)", "e = Erf(x) s = Add(e, one) y = Mul(x, s)"]
)
def test_a_gate_has_a_floor_only_below_zero(nodes):
    assert floor_of(nodes) == (0, 3e-6)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Tanh(x)",
        "y = Erf(x)",
        'y = LinearRegressor<post_transform = "NONE", targets = 2>(x)',
        "p = Sigmoid(x) l = Log(p) y = ZipMap(l)",
        "t = Tanh(x) y = Add(t, tiny)",
        "p = Sigmoid(x) y = MatMul(p, x)",
        "p = Softmax(x) y = Mul(p, x)",
        "u = Gelu(x) y = Mul(u, minus)",
    ],
)
def test_a_value_that_may_be_tiny_and_exact_has_none(nodes):
    assert floor_of(nodes) == (0, 0)


def test_a_gates_floor_follows_the_size_of_the_other_factor():
    assert floor_of("p = Sigmoid(x) v = Mul(x, tiny) y = Mul(v, p)") == (0, 3e-15)
    assert floor_of("p = Sigmoid(x) v = Abs(x) y = Mul(v, p)") == (0, 0)
