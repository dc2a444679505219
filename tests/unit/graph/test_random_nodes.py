import pytest

from onnx_matrix.graph import random_nodes
from support import text_model

HEADER = "g (float[4,8] x, bool flag) => (float[4,8] y) "


def seeded(nodes, functions=""):
    model = text_model(f"{HEADER}{{ {nodes} }} {functions}", domains=', "own": 1')
    random_nodes.add_seeds(model)
    return random_nodes.seeded_nodes(model)


def test_each_node_gets_a_seed_of_its_own_at_any_depth():
    nodes = seeded(
        """a = RandomNormalLike(x) b = own.f(x) y = If(flag) <
            then_branch = t () => (float[4,8] c) { c = RandomNormalLike(x) },
            else_branch = e () => (float[4,8] d) { d = Dropout(x, , flag) }>""",
        '<domain: "own", opset_import: ["": 17]> f (p) => (q) { q = Bernoulli(p) }',
    )
    assert len({node.seed for node in nodes}) == 4


def test_a_stated_seed_is_kept():
    model = text_model(HEADER + "{ y = RandomUniformLike<seed = 0.0>(x) }")
    assert not random_nodes.add_seeds(model)
    assert random_nodes.seeded_nodes(model)[0].seed == 0


def test_seeds_survive_reordering_and_the_renaming_of_a_lone_node():
    first, second = "a = RandomNormalLike(x)", "b = RandomNormalLike(x)"
    assert seeded(f"{first} {second} y = Sub(a, b)") == seeded(f"{second} {first} y = Sub(a, b)")
    assert seeded("y = RandomNormalLike(x)") == seeded("r = RandomNormal<shape = [4, 8]>() y = Relu(r)")


@pytest.mark.parametrize(
    "nodes", ["y = Dropout(x)", "off = Constant<value = bool {0}>() y = Dropout(x, , off)"]
)
def test_a_dropout_that_is_off_is_left_alone(nodes):
    assert seeded(nodes) == ()


def test_no_seed_is_known_unless_all_are():
    assert seeded("r = RandomNormalLike(x) y = own.Sampling(r)") == ()
    function = (
        '<domain: "own", opset_import: ["": 17]> f <s> (p) => (q) { q = Bernoulli<seed: float = @s>(p) }'
    )
    assert seeded("y = own.f(x)", function) == ()


@pytest.mark.parametrize(
    ("nodes", "few"),
    [
        ("y = Bernoulli(x)", False),
        ("r = RandomUniform<shape = [1]>() y = Mul(x, r)", True),
        ("p = Constant<value = float {0.5}>() r = Bernoulli(p) y = Mul(x, r)", True),
    ],
)
def test_a_node_that_draws_a_few_numbers_is_marked(nodes, few):
    assert seeded(nodes)[0].draws_few == few
