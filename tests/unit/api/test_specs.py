import onnx
import pytest

from onnx_matrix.api.options import Options
from onnx_matrix.api.selection import select
from onnx_matrix.api.specs import load_specs
from onnx_matrix.errors import InputError
from onnx_matrix.tolerance import Rule
from support import text_model

pytestmark = pytest.mark.usefixtures("empty_cache")


def specs_of(folder, text, **flags):
    graphs = {
        "a": "g (float[2] x) => (float[2] kv_0, float[2] kv_1) { kv_0 = Abs(x) kv_1 = Neg(x) }",
        "b": "g (float[2] x) => (float[2] y) { y = Abs(x) }",
    }
    for name, graph in graphs.items():
        onnx.save(text_model(graph), folder / f"{name}.onnx")
    (folder / "matrix.yaml").write_text(text)
    options = Options(**flags)
    return load_specs(select(folder / "matrix.yaml", (), options), options)


def test_a_shared_pattern_need_fit_only_one_case(tmp_path):
    a, b = specs_of(tmp_path, "cases: [a.onnx, b.onnx]\ntolerance: {kv_*: {ignore: true}, kv_1: {atol: 1}}")
    assert [a.tolerance.rule(name) for name in ("kv_0", "kv_1")] == [Rule(ignore=True), Rule(atol=1)]
    assert b.tolerance.rule("y") == Rule() and a.case.notes == ()


def test_a_pattern_from_a_stronger_source_wins_over_a_name(tmp_path):
    (a,) = specs_of(tmp_path, "cases: [a.onnx]\ntolerance: {kv_1: {atol: 1}}", ignore="kv_*")
    assert a.tolerance.rule("kv_1").ignore


@pytest.mark.parametrize(
    "text",
    [
        "cases: [a.onnx]\ntolerance: {vk_*: {atol: 1}}",
        "cases: [a.onnx, {model: b.onnx, tolerance: {kv_*: {atol: 1}}}]",
    ],
)
def test_a_pattern_that_matches_nothing_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"no output '\w+\*'"):
        specs_of(tmp_path, text)
