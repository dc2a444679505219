"""Splitting a model around the operators that a witness lacks."""

from onnx_matrix.graph import stages
from onnx_matrix.values import Value
from support import text_model

PORTS = "g (float[2] x, bool c) => (float[2] y)"


def model_of(body, functions=""):
    return text_model(f"{PORTS} {{ {body} }} {functions}", domains=', "own" : 1')


def outline(model):
    plan = stages.split(stages.flattened(model), {"own.Gap"})
    return [([node.op_type for node in stage.nodes], stage.is_handed_over) for stage in plan]


def test_gaps_that_do_not_depend_on_each_other_share_a_stage():
    model = model_of("a = Neg(x) b = own.Gap(a) d = Abs(x) e = own.Gap(d) y = Add(b, e) unused = Exp(y)")
    assert outline(model) == [(["Neg", "Abs"], False), (["Gap", "Gap"], True), (["Add"], False)]


def test_a_function_is_split_around_its_gap():
    function = (
        '<domain: "own", opset_import: ["" : 17, "own" : 1]> F (a) => (b) { n = Neg(a) b = own.Gap(n) }'
    )
    assert outline(model_of("y = own.F(x)", function)) == [(["Neg"], False), (["Gap"], True)]


def test_a_branch_with_a_gap_is_handed_over_whole_and_gets_what_it_captures():
    branch = "b () => (float[2] r) { r = own.Gap(a) }"
    model = model_of(f"a = Neg(x) y = If(c) <then_branch = {branch}, else_branch = {branch}>")
    first, second = stages.split(model, {"own.Gap"})
    assert (first.outputs, second.is_handed_over) == (["a"], True)
    assert stages.operators_in(stages.wrappers_in([first, second])) == {"If", "own.Gap"}


def test_a_stage_has_its_own_constants_and_leaves_varying_sizes_open():
    model = model_of("k = Constant<value_float=2.0>() a = Neg(x) y = own.Gap(a, k)")
    last = stages.split(model, {"own.Gap"})[-1]
    computed = {"a": [Value("tensor", "float32", (rows, 3)) for rows in (1, 2)]}
    graph = stages.model_of(model, last.nodes, computed, model.graph.output).graph
    assert [node.op_type for node in graph.node] == ["Constant", "Gap"]
    (entry,) = graph.input
    assert [dim.WhichOneof("value") for dim in entry.type.tensor_type.shape.dim] == [None, "dim_value"]
