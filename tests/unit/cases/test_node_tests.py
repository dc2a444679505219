import pytest

from onnx_matrix.cases.node_tests import with_lowest_versions
from support import text_model

BRANCH = "b () => (float[2] p) { p = Gelu(x) }"
IF = f"If<then_branch={BRANCH}, else_branch={BRANCH}>(c)"


@pytest.mark.parametrize(
    ("graph", "opset", "ir"),
    [
        ("(float[2] x) => (float[2] y) { t = Exp(x) y = Relu(t) }", 14, 7),
        ("(bool[2] x) => (bool[2] y) { y = Not(x) }", 7, 4),
        (
            f"(bool c, float[2] x) => (float[2] y) {{ y = {IF} }}",
            20,
            9,
        ),
        ("(float[2] x, int4[2] unused) => (float[2] y) { y = Relu(x) }", 14, 10),
        ("(float[2] x, optional(float[2]) unused) => (float[2] y) { y = Relu(x) }", 14, 8),
    ],
)
def test_a_test_gets_the_lowest_stamp_that_means_the_same(graph, opset, ir):
    model = with_lowest_versions(text_model(f"g {graph}", opset=20, ir=12))
    assert (model.opset_import[0].version, model.ir_version) == (opset, ir)
