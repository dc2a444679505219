import pytest

from onnx_matrix import runtimes
from onnx_matrix.errors import UsageError
from onnx_matrix.host import SYSTEMS, host_system
from onnx_matrix.matrix import syntax
from onnx_matrix.matrix.patterns import Pattern

OWN = host_system()
OTHER = next(system for system in SYSTEMS if system != OWN)


def test_the_system_is_printed_first_and_only_where_it_was_asked_for():
    assert str(syntax.parse("ort@1.2/opt=all/cuda/arm64/Darwin")) == "ort@1.2/macos/arm64/cuda/opt=all"
    assert str(syntax.parse("ort@1.2/via=docker")) == "ort@1.2/via=docker"


def test_a_cell_has_one_system():
    with pytest.raises(UsageError, match="two systems"):
        syntax.parse("ort/linux/windows")


def test_a_cell_with_no_system_is_the_one_of_this_machine_and_no_other():
    plain = syntax.parse("ort@1.2")
    assert runtimes.same_cell(plain, syntax.parse(f"ort@1.2/{OWN}"))
    assert not runtimes.same_cell(plain, syntax.parse(f"ort@1.2/{OTHER}"))
    assert Pattern(syntax.parse_parts(f"ort/{OWN}")).matches(plain)
    assert not Pattern(syntax.parse_parts(f"ort/{OTHER}")).matches(plain)
    assert Pattern(syntax.parse_parts("ort")).matches(syntax.parse(f"ort/{OTHER}"))
