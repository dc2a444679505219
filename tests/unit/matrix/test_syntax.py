import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.errors import UsageError
from onnx_matrix.host import ARCHITECTURES
from onnx_matrix.matrix import syntax
from support.releases import ORT

OPTIONS = {
    "opt": st.sampled_from(["disable", "basic", "extended", "layout", "all", "offline"]),
    "threads": st.integers(1, 64).map(str),
    "cpu": st.sampled_from(["cortex-a72", "Haswell", "max"]),
    "python": st.sampled_from(["3.9", "3.10"]),
}
cells = st.builds(
    Cell,
    st.just("ort"),
    st.sampled_from(ORT),
    st.sampled_from([None, "x86_64", "arm64"]),
    st.booleans(),
    st.fixed_dictionaries({}, optional=OPTIONS).map(lambda options: tuple(sorted(options.items()))),
)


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


@pytest.mark.parametrize(
    ("option", "words"),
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
def test_a_variable_that_cannot_be_set_as_written_is_refused(option, words):
    with pytest.raises(UsageError, match=words):
        syntax.parse(f"ort@1.20.1/{option}")


@given(cells)
def test_a_printed_cell_reads_back(cell):
    assert syntax.parse(str(cell)) == cell


@given(cells, st.data())
def test_order_letter_case_spaces_and_aliases_do_not_matter(cell, data):
    aliases = [alias for alias, arch in ARCHITECTURES.items() if arch == cell.arch]
    parts = [f"{key.upper()} = {value}" for key, value in cell.options]
    if cell.cuda:
        parts.append("CUDA")
    if aliases:
        parts.append(data.draw(st.sampled_from(aliases)).upper())
    text = " / ".join([f" OnnxRuntime @ {cell.version}", *data.draw(st.permutations(parts))])
    assert str(syntax.parse(text)) == str(cell)


def test_a_config_entry_keeps_its_letter_case_and_reaches_the_job_without_escapes():
    cell = syntax.parse("ort@1.20.1/CONFIG.ep.My.path=%2fOpt%25/mem_pattern=False/threads=0")
    assert str(cell) == "ort@1.20.1/config.ep.My.path=%2FOpt%25/mem_pattern=off/threads=0"
    assert runtimes.job_options(cell)["config.ep.My.path"] == "/Opt%"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("openvino/config.a.b=1", "no session config entries"),
        ("ort/config.=1", "not the key"),
        ("ort/config.session.disable_prepacking", "no value"),
        ("ort/session.disable_prepacking=1", r"like config\.session"),
        ("ort/config.a.b=/tmp", "%2F"),
        ("ort/mem_patern=off", "mem_pattern"),
    ],
)
def test_a_mistake_in_a_session_option_is_named(text, message):
    with pytest.raises(UsageError, match=message):
        syntax.parse(text)
