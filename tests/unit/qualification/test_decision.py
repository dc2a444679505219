"""`go` means that nothing got worse, whatever else is wrong with a case."""

import random
from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case, DataSet, Model, Port
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.collector.progress import Progress
from onnx_matrix.collector.runs import run_plan
from onnx_matrix.execution import Outcome
from onnx_matrix.qualification import Qualification
from onnx_matrix.qualification.decision import decide
from onnx_matrix.qualification.upgrades import plan_upgrades
from onnx_matrix.reports.answers import qualification
from onnx_matrix.reports.formats import terminal
from onnx_matrix.reports.text import Screen
from support.qualifications import decision, qualified, waiver_list
from support.upgrades import CATALOGUE, matrix
from support.verdicts import Sets, f32, ran

pytestmark = pytest.mark.usefixtures("empty_cache")

Y = f32(1, 2, 3, 4)
MISSES = (0, 0.01, 0.1, 1, 10)
NAMES = ("y", "z")
NO_GPU = Outcome("unavailable", reason="no-gpu", detail="No GPU.")
NO_WHEEL = Outcome("unavailable", reason="no-wheel", detail="No wheel.")
CRASH, UNSUPPORTED = Outcome("crash"), Outcome("unsupported")


def outputs(misses):
    """`misses` has an axis each for data sets, outputs and values."""
    return Sets(dict(zip(NAMES, Y + each.astype(np.float32), strict=True)) for each in misses)


def harmed(misses, chance):
    """Return an outcome that has these misses, and one more harm."""
    data_set, output, value = (chance.randrange(size) for size in misses.shape)
    sets, name = outputs(misses), NAMES[output]
    harm = chance.choice(["miss", "miss", "nan", "shape", "type", "lost", "failure"])
    if harm == "failure":
        state = chance.choice(["error", "crash", "timeout", "unsupported"])
        return replace(ran(sets), state=state, outputs=ran(sets).outputs[:data_set])
    if harm == "miss":
        sets[data_set][name][value] += 3 * misses[data_set, output, value] + 0.01
    elif harm == "nan":
        sets[data_set][name][value] = np.nan
    elif harm == "shape":
        sets[data_set][name] = sets[data_set][name][1:]
    elif harm == "type":
        sets[data_set][name] = sets[data_set][name].astype(np.float64)
    else:
        del sets[data_set][name]
    return ran(sets)


@pytest.mark.parametrize("seed", range(40))
def test_one_harm_is_no_go_and_none_is_go(seed):
    chance = random.Random(seed)
    misses = np.reshape(chance.choices(MISSES, [8, 1, 1, 1, 1], k=16), (2, 2, 4)) * chance.choice(
        [0, 1, 1, 1]
    )
    settings = {"origin": chance.choice(["expected", "checked"]), "atol": chance.choice([None, 1e-3])}
    right, before = outputs(misses * 0), outputs(misses)
    assert decision(right, before, harmed(misses, chance), **settings) == "no-go"
    cured = misses * np.reshape(chance.choices([0, 0.5, 1], k=16), misses.shape)
    assert decision(right, before, outputs(cured), **settings) == "go"


def test_an_old_fault_does_not_excuse_a_worse_repeat():
    for repeat in (Y + 9, "crash"):
        assert decision(Y, Y + 1, Y + 1, repeats=[repeat]) == "incomplete"
    assert decision(Y, Y + 1, Y + 1, repeats=[Y + 1.01]) == "go"


def test_another_draw_of_a_random_output_is_no_change():
    answer, _ = qualified({"y": Y, "z": Y}, {"y": Y, "z": Y}, {"y": Y, "z": -Y}, random=["z"])
    assert answer.candidates[0].counts == {"identical": 1}


def test_running_out_of_memory_is_a_new_way_to_fail():
    assert decision(Y, "error", Outcome("error", reason="out-of-memory")) == "no-go"


def test_generated_inputs_that_leave_no_value_allow_no_go():
    empty = Y[:0]
    answer, _ = qualified(empty, empty, empty, origin="checked", generated=True)
    gap = answer.candidates[0].not_covered[-1]
    assert (answer.exit_code, gap.cases, gap.outputs, gap.blocking) == (3, ("case",), ("y",), True)
    assert decision(empty, empty, empty, origin="checked") == "go"


@pytest.fixture
def scripted(empty_cache, tmp_path):
    """Qualify with a script in place of the runtimes. It gives a request's failure, or None for a pass."""
    right = {"y": arrays.store(np.int32([1, 2]), storage.cached_blobs())}
    model = Model("", "", 0, (), (Port("y", dtype="int32"),))
    specs = tuple(CaseSpec(Case(name, model, (DataSet("", {}, right),))) for name in "ab")

    def run(script, of=None, to="ort@1.20"):
        class Scripted:
            def run_many(self, requests, on_done=None):
                return [script(request) or Outcome("ok", (right,)) for request in requests]

        upgrades = plan_upgrades(of or matrix(), "ort@1.18", [to], CATALOGUE)
        cells = dict.fromkeys(
            cell for upgrade in upgrades for cell_pair in upgrade.cell_pairs for cell in cell_pair.cells
        )
        checker = Checker(Scripted(), CATALOGUE, Progress(), 1)
        done = run_plan(Plan(specs, tuple(cells)), checker, tmp_path / "results")
        answer = decide(upgrades, done, checker, waiver_list())
        storage.save(tmp_path / "saved.json", answer)
        assert storage.load(tmp_path / "saved.json", Qualification) == answer
        screen = terminal.render(qualification.document(answer, done).summary, Screen())
        assert screen.endswith(qualification.conclusion(answer))
        return answer

    return run


def decisions(answer):
    return [candidate.decision for candidate in answer.candidates]


def test_the_newest_go_is_named(scripted):
    answer = scripted(lambda r: CRASH if r.cell.version == "1.20.1" else None, to="ort@1.19..latest")
    assert (decisions(answer), answer.exit_code) == (["go", "go", "no-go"], 0)
    assert qualification.conclusion(answer).startswith("The newest that qualifies is ort@1.19.2.")


@pytest.mark.parametrize(
    "script",
    [
        lambda r: CRASH if r.cell.version == "1.20.1" and not r.fresh else None,
        lambda r: CRASH if r.cell.version == "1.20.1" or r.fresh else None,
    ],
    ids=["the candidate passes", "the baseline fails"],
)
def test_a_regression_that_a_fresh_run_does_not_confirm_is_unsettled(scripted, script):
    answer = scripted(script)
    assert (decisions(answer), answer.exit_code) == (["incomplete"], 3)
    assert answer.candidates[0].counts == {"unsettled": 2}


def test_optional_excuses_absent_hardware_and_nothing_else(scripted):
    optional = matrix("ort", optional=["ort/cuda"])
    answer = scripted(lambda r: NO_GPU if r.cell.cuda else None, optional)
    assert (decisions(answer), answer.candidates[0].changes) == (["go"], ())
    assert qualification.conclusion(answer).endswith("Not covered: ort@1.20.1/cuda (no-gpu).")
    assert decisions(scripted(lambda r: NO_WHEEL if r.cell.cuda else None, optional)) == ["incomplete"]
    assert decisions(scripted(lambda r: NO_GPU if r.cell.cuda else None, matrix("ort", "ort/cuda"))) == [
        "incomplete"
    ]
    broken = scripted(lambda r: CRASH if r.cell.cuda and r.cell.version == "1.20.1" else None, optional)
    assert decisions(broken) == ["no-go"]


def test_a_release_that_one_platform_lacks_is_not_covered_there(scripted):
    optional = matrix("ort", optional=["ort/cuda"])
    answer = scripted(lambda r: None, optional, to="ort@1.19..1.20")
    assert decisions(answer) == ["go", "incomplete", "go"]
    (gap,) = answer.candidates[1].not_covered
    assert (gap.cell, gap.detail) == ("ort@1.19.2/cuda", "onnxruntime-gpu has no release 1.19.2.")
    assert decisions(scripted(lambda r: NO_GPU if r.cell.cuda else None, optional, "ort@1.19.2")) == ["go"]


def test_a_regression_outweighs_a_gap(scripted):
    def script(request):
        if request.cell.cuda:
            return NO_GPU
        return CRASH if request.cell.version == "1.20.1" else None

    assert scripted(script, matrix("ort", "ort/cuda")).exit_code == 1


@pytest.mark.parametrize(
    ("script", "of"),
    [
        (lambda r: UNSUPPORTED, None),
        (lambda r: CRASH, None),
        (lambda r: UNSUPPORTED if r.cell.arch else None, matrix("ort/arm64", "ort/opt=disable")),
        (lambda r: NO_GPU, matrix(optional=["ort/cuda"])),
        (lambda r: NO_WHEEL if r.cell.version == "1.18.1" else None, None),
        (lambda r: NO_WHEEL if r.cell.version == "1.18.1" else CRASH, None),
        (lambda r: replace(NO_WHEEL, reason="fell-back") if r.case.name == "a" else None, None),
    ],
)
def test_a_go_never_rests_on_nothing(scripted, script, of):
    answer = scripted(script, of)
    assert (decisions(answer), answer.newest, answer.exit_code) == (["incomplete"], None, 3)
    assert "Not covered" in qualification.conclusion(answer)


def test_a_case_that_neither_side_runs_does_not_block(scripted):
    answer = scripted(lambda r: UNSUPPORTED if r.case.name == "a" else None)
    assert (decisions(answer), answer.candidates[0].counts) == (["go"], {"still-failing": 1, "identical": 1})
    assert qualification.conclusion(answer).endswith("Not covered: 1 case on ort@1.20.1 (neither-runs).")
