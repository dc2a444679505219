import pytest

from onnx_matrix import runtimes
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import syntax
from onnx_matrix.matrix.patterns import Pattern


def test_a_variable_keeps_its_letter_case_and_its_escapes_are_undone():
    cell = syntax.parse("ort@1.20.1/ENV.My_Path=%2fOpt%2F50%252F=x/OPT=basic/env.EMPTY=")
    assert cell.variables() == {"My_Path": "/Opt/50%2F=x", "EMPTY": ""}
    assert str(cell) == "ort@1.20.1/env.EMPTY=/env.My_Path=%2FOpt%2F50%252F=x/opt=basic"
    assert syntax.parse(str(cell)) == cell


def test_a_variable_goes_to_the_platform_and_not_to_the_installer_or_the_adapter():
    plain = syntax.parse("ort@1.20.1")
    cell = syntax.parse("ort@1.20.1/env.A=1")
    assert runtimes.target_of(cell).variables == (("A", "1"),)
    assert runtimes.requirements_of(cell) == runtimes.requirements_of(plain)
    assert runtimes.job_options(cell) == runtimes.job_options(plain)
    assert not runtimes.same_cell(cell, plain)


def test_a_pattern_tells_values_of_a_variable_apart_by_letter_case():
    pattern = Pattern(syntax.parse_parts("ort/env.A=on"))
    cells = ["ort@1.20.1/env.A=on", "ort@1.20.1/env.A=ON", "ort@1.20.1"]
    assert [pattern.matches(syntax.parse(cell)) for cell in cells] == [True, False, False]


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("env.A", "no value"),
        ("env.=1", "not a variable's name"),
        ("env.A B=1", "not a variable's name"),
        ("env.A=/opt/lib", "%2F"),
        ("env.A=50%", "%25"),
        ("env.A=a\x00b", "printable"),
        ("env.A=1/env.A=2", "twice"),
        ("env.TVM_NUM_THREADS=2", "threads="),
        ("env.ORT_DISABLE_TELEMETRY=0", "always off"),
    ],
)
def test_a_variable_that_cannot_be_set_as_written_is_refused(option, said):
    with pytest.raises(UsageError, match=said):
        syntax.parse(f"ort@1.20.1/{option}")
