from dataclasses import dataclass, field, replace

import pytest

from onnx_matrix.cases import Generation, InputRule
from onnx_matrix.evidence.input_sizes import MAX_TRIALS
from onnx_matrix.execution import Outcome
from support import read_case, text_model
from support.witnesses import golden_of, scripted_cells, settled

OPAQUE = "g (float[batch, length] x) => (float[] y) { y = Identity(x) }"


@dataclass
class ShapeRunner:
    """Its rule takes a cell's name and the shape of `x`, and gives an error, an outcome, or None to run."""

    rule: object
    requests: list = field(default_factory=list)

    def run_many(self, requests, on_done=None):
        self.requests += requests
        return [self._run(request) for request in requests]

    def _run(self, request):
        outputs = []
        for data_set in request.case.data_sets:
            refusal = self.rule(str(request.cell), data_set.inputs["x"].shape)
            if isinstance(refusal, Outcome):
                return refusal
            if refusal:
                return Outcome("error", tuple(outputs), detail=refusal)
            outputs.append({"y": data_set.inputs["x"]})
        return Outcome("ok", tuple(outputs))


@pytest.fixture
def settle(tmp_path, empty_cache):
    """Give the case as it is settled under a rule, the case as it was read, and the cells."""

    def under(rule, generation=None, fresh=False):
        (tmp_path / "m.onnx").write_bytes(text_model(OPAQUE).SerializeToString())
        draft = read_case(tmp_path / "m.onnx", generation=generation)
        cells = replace(scripted_cells(fresh), runner=ShapeRunner(rule))
        return settled(draft, cells, generation=generation), draft, cells

    return under


@pytest.mark.parametrize(("runs_alone", "kept"), [(False, 1), (True, 2)])
def test_a_second_sample_is_left_out_only_if_a_new_session_refuses_it(
    runs_alone, kept, tmp_path, empty_cache
):
    class RefusingRunner:
        def run_many(self, requests, on_done=None):
            return [self._run(request.case.data_sets) for request in requests]

        def _run(self, data_sets):
            first = data_sets[0]
            taken = [{"y": first.inputs["x"]}] if runs_alone or first.name == "generated_0" else []
            return Outcome("ok" if len(taken) == len(data_sets) else "error", tuple(taken), detail="No.")

    (tmp_path / "m.onnx").write_bytes(text_model(OPAQUE).SerializeToString())
    draft = read_case(tmp_path / "m.onnx")
    case = settled(draft, replace(scripted_cells(), runner=RefusingRunner()))
    assert case.data_sets == draft.data_sets[:kept]
    assert ("second generated sample was left out" in case.notes[-1]) != runs_alone


def shape_of(case, sample=0):
    return case.data_sets[sample].inputs["x"].shape


def needs_39(cell, shape):
    if shape[1] in (1, 39):
        return None
    return f"Attempting to broadcast an axis by a dimension other than 1. {shape[1]} by 39"


def test_inputs_that_run_are_kept_and_cost_no_run_of_their_own(settle):
    case, draft, cells = settle(lambda cell, shape: None, fresh=True)
    golden_of(case, cells)
    on_ort = [request for request in cells.runner.requests if request.cell.runtime == "ort"]
    assert case == draft
    assert [request.case.data_sets for request in on_ort if request.fresh] == [draft.data_sets]


def test_every_sample_gets_the_sizes_and_keeps_its_range(settle):
    rules = {"x": InputRule(range=(5, 6))}
    case, _, _ = settle(needs_39, Generation(samples=2, inputs=rules))
    asked = Generation(samples=2, dims={"length": 39}, inputs=rules)
    assert case.data_sets == settle(needs_39, asked)[1].data_sets


@pytest.mark.parametrize(
    "generation", [Generation(dims={"length": 7}), Generation(inputs={"x": InputRule(shape=(2, 7))})]
)
def test_a_size_that_the_user_gave_is_never_tried_otherwise(settle, generation):
    case, _, cells = settle(needs_39, generation)
    assert shape_of(case) == (2, 7)
    assert {shape_of(request.case)[1] for request in cells.runner.requests} == {7}


def test_a_size_that_runs_only_by_broadcasting_is_not_taken(settle):
    def stride_8(cell, shape):
        return None if shape[1] <= 8 else "Attempting to broadcast an axis. 2 by 1500"

    case, draft, _ = settle(stride_8)
    assert case.data_sets == draft.data_sets


def test_a_refusal_that_another_witness_does_not_share_is_not_searched_away(settle):
    case, draft, _ = settle(lambda cell, shape: needs_39(cell, shape) if cell.startswith("ort") else None)
    assert case.data_sets == draft.data_sets
    assert "which reference@1.24.0 runs" in case.notes[0]


def test_a_fault_at_the_right_sizes_is_not_searched_away(settle):
    def faulty(cell, shape):
        if cell.startswith("ort") and shape == (2, 39):
            return "while running Identity node. Name:'' Status Message: It is broken."
        return needs_39(cell, shape)

    case, _, _ = settle(faulty)
    assert shape_of(case) == (2, 39)


def test_a_timeout_does_not_decide_the_sizes(settle):
    def slow(cell, shape):
        if shape[1] == 13:
            return needs_39(cell, shape)
        return Outcome("timeout") if shape[1] == 39 else None

    case, draft, _ = settle(slow)
    assert case.data_sets == draft.data_sets


@pytest.mark.parametrize(("error", "most"), [("It cannot be loaded.", 7), ("{} is not 77.", MAX_TRIALS + 1)])
def test_a_model_that_runs_at_no_size_gets_few_trials(settle, error, most):
    case, draft, cells = settle(lambda cell, shape: error.format(shape[1] * 1000 + 1))
    assert case.data_sets == draft.data_sets
    assert 1 < len(cells.runner.requests) <= most
    assert "No other sizes that run" in case.notes[0]
