import pytest

from onnx_matrix.cell import Build, Cell
from onnx_matrix.matrix import patterns, syntax
from onnx_matrix.matrix.patterns import Pattern
from support.releases import CATALOGUE, ORT, ORT_GPU


@pytest.mark.parametrize(
    ("text", "on_cpu", "on_cuda"),
    [
        ("ort@1.20..1.21.0", ["1.20.0", "1.20.1", "1.21.0"], ["1.20.0", "1.20.1", "1.20.2", "1.21.0"]),
        ("ort@1.20.1..1.20.2", ["1.20.1"], ["1.20.1", "1.20.2"]),
        ("ort@1.20", ["1.20.1"], ["1.20.2"]),
        ("ort@1.20.2", [], ["1.20.2"]),
        ("ort@1.20.1/cuda", [], ["1.20.1"]),
        ("ort@latest/opt=all/threads=1", ["1.32.0"], ["1.32.0"]),
        ("ort@latest/opt=basic", [], []),
    ],
)
def test_a_pattern_matches_each_cell_by_the_list_of_its_own_package(text, on_cpu, on_cuda):
    cpu, cuda = [Cell("ort", v) for v in ORT], [Cell("ort", v, cuda=True) for v in ORT_GPU]
    pattern = patterns.parse(text, CATALOGUE, cpu + cuda)
    assert [[c.version for c in side if pattern.matches(c)] for side in (cpu, cuda)] == [on_cpu, on_cuda]


def test_a_range_pattern_matches_a_cuda_cell_that_the_matrix_did_not_list():
    pattern = patterns.parse("ort@1.19..1.21", CATALOGUE, [Cell("ort", "1.19.2")])
    assert pattern.matches(Cell("ort", "1.20.2", cuda=True))
    assert not pattern.matches(Cell("ort", "1.32.0", cuda=True))
    assert not pattern.matches(Cell("ort", "b1.20", build=Build("b1.20", python="python")))


def test_a_pattern_tells_values_of_a_variable_apart_by_letter_case():
    pattern = Pattern(syntax.parse_parts("ort/env.A=on"))
    cells = ["ort@1.20.1/env.A=on", "ort@1.20.1/env.A=ON", "ort@1.20.1"]
    assert [pattern.matches(syntax.parse(cell)) for cell in cells] == [True, False, False]
