"""Evidence belongs to a case's content, and not to its name."""

from dataclasses import replace

import pytest

from onnx_matrix.cases import Case, DataSet, Model, Port
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.evidence import noise
from onnx_matrix.judging import Golden, Witness
from onnx_matrix.matrix import GoldenChoice
from onnx_matrix.tolerance import Rule, Tolerance
from support.scripted import ruled_checker
from support.verdicts import f32, ran, stored

pytestmark = pytest.mark.usefixtures("empty_cache")

CELL = Cell("ort", "1.0")


def spec_expecting(expected, name="case", digest="model"):
    (inputs,) = stored({"x": f32(1, 2), "m": f32(1, 1)})
    model = Model("", digest, 0, (), (Port("y", dtype="float32"),))
    return CaseSpec(Case(name, model, (DataSet("set0", inputs, stored(expected)[0]),)))


def statuses(checker, *specs, **settings):
    return [result.status for result in checker.check(specs, [CELL], **settings)]


@pytest.fixture
def checker():
    return ruled_checker(lambda request: ran(f32(1, 2)))


@pytest.fixture(autouse=True)
def measured(monkeypatch):
    """The cases whose noise was asked for."""
    cases = []

    def measure(wanted, evidence_runner):
        cases.extend(wanted)
        return [None] * len(wanted)

    monkeypatch.setattr(noise, "measure", measure)
    return cases


def test_a_second_case_of_one_name_has_its_own_golden(checker):
    assert statuses(checker, spec_expecting(f32(1, 2))) == ["pass"]
    assert statuses(checker, spec_expecting(f32(101, 102))) == ["mismatch"]


def test_two_cases_of_one_name_stay_apart_in_one_batch(checker):
    assert statuses(checker, spec_expecting(f32(1, 2)), spec_expecting(f32(101, 102))) == ["pass", "mismatch"]


def test_another_choice_of_golden_is_another_golden():
    witness = Cell("ort", "2.0")
    checker = ruled_checker(lambda request: ran(f32(5, 6) if request.cell == witness else f32(1, 2)))
    spec = spec_expecting(f32(1, 2))
    assert statuses(checker, spec) == ["pass"]
    assert statuses(checker, replace(spec, golden=GoldenChoice("cell", witness, insist=True))) == ["mismatch"]


def test_a_golden_that_is_passed_holds_for_that_call_only(checker):
    spec = spec_expecting(f32(1, 2))
    golden = Golden("cell", "", Witness("another", stored(f32(5, 6))))
    assert statuses(checker, spec, golden=golden) == ["mismatch"]
    assert statuses(checker, spec) == ["pass"]


def test_noise_is_measured_once_for_each_model_and_mask(checker, measured):
    spec = spec_expecting(f32(5, 6))
    for same in (spec, spec, spec_expecting(f32(5, 6), name="renamed")):
        statuses(checker, same)
    assert len(measured) == 1
    statuses(checker, spec_expecting(f32(5, 6), digest="another model"))
    statuses(checker, replace(spec, tolerance=Tolerance(Rule(mask="m"))))
    assert len(measured) == 3
