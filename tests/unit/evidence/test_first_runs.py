from dataclasses import replace

import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.cases import DataSet
from onnx_matrix.evidence import goldens
from onnx_matrix.matrix import GoldenChoice
from support.verdicts import Sets, ran, stored
from support.witnesses import X, scripted_cells

SAMPLES = Sets([X, X + 1, X + 2])


def keeps_the_first(inputs):
    return ran(Sets([inputs[0]] * len(inputs)))


def fails_later(inputs):
    return replace(ran(inputs[0]), state="error" if len(inputs) > 1 else "ok")


class Sessions:
    """Gives each job what `session` makes of all its inputs. The reference runs nothing."""

    def __init__(self, session):
        self.session = session
        self.count = 0

    def run_many(self, requests, on_done=None):
        return [self._run(request) for request in requests]

    def _run(self, request):
        if request.cell.runtime == "reference":
            return replace(ran(Sets()), state="unsupported")
        self.count += 1
        blobs = storage.cached_blobs()
        return self.session([arrays.load(each.inputs["x"], blobs) for each in request.case.data_sets])


def golden_outputs(case, sessions, cell=None):
    evidence_runner = replace(scripted_cells(), runner=sessions)
    data_sets = tuple(DataSet("set", {"x": values["y"]}) for values in stored(SAMPLES))
    choice = GoldenChoice("cell", evidence_runner.cell(cell)) if cell else GoldenChoice()
    (golden,) = goldens.run_goldens([(replace(case, data_sets=data_sets), choice)], evidence_runner)
    return golden.witness.outputs


@pytest.mark.parametrize("cell", ["ort@1.32.0", None])
@pytest.mark.parametrize("session", [keeps_the_first, fails_later])
def test_a_fault_of_later_runs_stays_out_of_a_lone_golden(case, session, cell):
    assert golden_outputs(case, Sessions(session), cell) == stored(SAMPLES)


def test_it_stays_out_of_the_golden_of_an_ort_file(case):
    converted = replace(case, model=replace(case.model, path="model.ort"))
    assert golden_outputs(converted, Sessions(keeps_the_first)) == stored(SAMPLES)


def test_a_sound_golden_costs_one_more_session(case):
    sessions = Sessions(lambda inputs: ran(Sets(inputs)))
    assert golden_outputs(case, sessions, "ort@1.32.0") == stored(SAMPLES)
    assert sessions.count == 2
