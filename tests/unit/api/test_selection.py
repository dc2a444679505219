from pathlib import Path

import onnx
import pytest

from onnx_matrix.api import selection
from onnx_matrix.api.options import Options
from onnx_matrix.api.specs import load_specs
from onnx_matrix.collector import releases
from onnx_matrix.errors import InputError, UsageError
from onnx_matrix.tolerance import Rule
from support import text_model
from support.releases import CATALOGUE, MATRIX, read_matrix


@pytest.fixture(autouse=True)
def _beside_two_models(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    for name, output in (("a", "y"), ("b", "z")):
        model = text_model(f"g (float[2] x) => (float[2] {output}) {{ {output} = Neg(x) }}")
        onnx.save(model, f"{name}.onnx")


def specs(text, *targets, **given):
    Path("matrix.yaml").write_text(text)
    options = Options(**given)
    return load_specs(selection.select(["matrix.yaml", *targets], (), options), options)


def test_a_cases_own_tolerance_must_name_its_own_output():
    with pytest.raises(InputError, match=r"no output 'z' in a\.onnx"):
        specs("cases: [{model: a.onnx, tolerance: {z: {atol: 0}}}, b.onnx]")


@pytest.mark.parametrize(
    "text",
    ["cases: {model: '*.onnx', tolerance: {z: {atol: 0}}}", "cases: '*.onnx'\ntolerance: {z: {atol: 0}}"],
)
def test_a_shared_tolerance_needs_one_case_and_is_named_where_that_one_is_left_out(text):
    assert not specs(text)[0].case.notes
    assert "tolerance for z" in specs(text, case="a")[0].case.notes[0]


@pytest.mark.parametrize(
    ("shared", "own"),
    [
        ("{y: {ignore: true}}", "{y: {atol: 1e-3}}"),
        ("{y: {ignore: true}}", "{y: {ignore: false}}"),
        ("{ignore: true}", "{ignore: false}"),
    ],
)
def test_a_case_can_compare_what_the_file_ignores(shared, own):
    first, second = specs(f"tolerance: {shared}\ncases: [{{model: a.onnx, tolerance: {own}}}, b.onnx]")
    assert not first.tolerance.rule("y").ignore and second.tolerance.rule("y").ignore


def test_a_given_name_and_two_found_ones_stay_apart():
    Path("a").mkdir()
    Path("a/model.onnx").write_bytes(Path("b.onnx").read_bytes())
    named = specs("cases: [{model: b.onnx, name: a}, a, a.onnx]")
    assert [spec.case.name for spec in named] == ["a", "a#2", "a#3"]
    beside = specs("cases: [{model: b.onnx, name: a}]", "b.onnx", "a", "a.onnx")
    assert [spec.case.name for spec in beside] == ["a", "a#2", "a#3"]


def test_a_golden_in_json_is_a_model_or_outputs_by_what_it_holds():
    onnx.save(onnx.load("a.onnx"), "a.json")
    Path("y.json").write_text('{"y": [1, 2]}')
    kinds = [specs("cases: a.onnx", golden=name)[0].golden.kind for name in ("a.json", "y.json")]
    assert kinds == ["model", "outputs"]


@pytest.fixture
def select(tmp_path, monkeypatch):
    monkeypatch.setattr(releases, "_listing", CATALOGUE.listing)
    monkeypatch.chdir(tmp_path)
    read_matrix(tmp_path, f"{MATRIX}tolerance: {{rtol: 0.5}}\ngolden: ort@1.18")
    (tmp_path / "c.onnx").touch()
    return lambda targets=(), on=(), **options: selection.select(targets, on, Options(**options))


def test_cases_named_beside_a_matrix_are_judged_on_its_terms(select):
    known, stranger = select(["matrix.yaml", "b.onnx", "c.onnx"]).cases
    assert (known.source.name, known.tolerance_for(()).rule("logits")) == ("b", Rule(atol=0.001))
    assert (stranger.tolerance_for(()).default, str(stranger.golden.cell)) == (Rule(rtol=0.5), "ort@1.18.1")


def test_the_command_line_takes_the_place_of_the_files_cells_and_tolerances(select):
    matrix = select(on="ort@1.21", case="B", atol=2)
    assert list(map(str, matrix.cells)) == ["ort@1.21.1"]
    assert [(e.source.name, e.tolerance_for(()).rule("logits")) for e in matrix.cases] == [
        ("b", Rule(atol=2))
    ]


@pytest.mark.parametrize(
    "options",
    [{"atol": -1}, {"rtol": float("nan")}, {"timeout": 0}, {"repeat": 10**9}, {"memory": 512}, {"case": "z"}],
)
def test_impossible_options_are_refused(select, options):
    with pytest.raises(UsageError):
        select(**options)


def test_a_name_that_is_not_text_is_refused(select):
    with pytest.raises(UsageError, match="not valid text"):
        select("caf\udce9.onnx")
