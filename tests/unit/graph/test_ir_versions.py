"""A stamp is lowered only as far as what the model uses allows."""

import pytest
from onnx import TensorProto, helper

from onnx_matrix.graph.ir_versions import lowest_stamp
from support import text_model

PLAIN = "g (float[2] x) => (float[2] y) { y = Neg(x) }"
CALL = """g (float[2] x) => (float[2] y) { y = local.f(x) }
    <domain: "local", opset_import: ["": 17]> f %s (a) => (b) { b = Neg(a) }"""
IN_A_BRANCH = """g (float[2] x, bool c) => (float[2] y) {
    y = If(c) <then_branch = a () => (float[2] t) { small = Cast<to = %d>(x)  t = Cast<to = 1>(small) },
               else_branch = b () => (float[2] e) { e = Neg(x) }> }"""


@pytest.mark.parametrize(("stamp", "lowest"), [(3, 3), (8, 8), (10, 8), (14, 8), (99, 99)])
def test_a_plain_model_needs_no_new_stamp_unless_that_is_unknown(stamp, lowest):
    assert lowest_stamp(text_model(PLAIN, ir=stamp)) == lowest


def test_each_released_opset_needs_the_version_that_onnx_gives_it():
    for (domain, opset), ir_version in helper.OP_SET_ID_VERSION_MAP.items():
        if domain in ("ai.onnx", "ai.onnx.ml") and ir_version <= 14:
            model = text_model(PLAIN, ir=14, domains=f', "{domain}": {opset}')
            assert lowest_stamp(model) == max(8, ir_version)


def test_a_stamp_is_never_raised():
    assert lowest_stamp(text_model(PLAIN, opset=23, ir=9)) == 9


@pytest.mark.parametrize(
    ("to", "lowest"),
    [(TensorProto.FLOAT16, 8), (TensorProto.FLOAT8E5M2, 9), (TensorProto.INT4, 10), (60, 13)],
)
def test_a_type_counts_wherever_it_is(to, lowest):
    assert lowest_stamp(text_model(IN_A_BRANCH % to, ir=13)) == lowest
    model = text_model(PLAIN, ir=13)
    model.graph.initializer.add(name="w", data_type=to)
    assert lowest_stamp(model) == lowest


def test_newer_fields_count_but_metadata_does_not():
    assert lowest_stamp(text_model(CALL % "<gain: float = 2.0>", ir=13)) == 9
    model = text_model(CALL % "", ir=13)
    model.graph.node[0].metadata_props.add(key="namespace", value="block")
    assert lowest_stamp(model) == 8
    model.functions[0].overload = "second"
    assert lowest_stamp(model) == 10
    model.configuration.add(name="two devices")
    assert lowest_stamp(model) == 11
