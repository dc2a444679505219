"""Rollouts as the worker runs and stores them, judged against one another."""

from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case, DataSet, Model
from onnx_matrix.collector.metric_table import MetricTable
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.progress import Progress
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence, Golden, Witness, rollouts
from onnx_matrix.judging.judge import Judge
from onnx_matrix.tolerance import Rule, Tolerance
from onnx_matrix.values import Value, Values, byte_size
from onnx_matrix.worker import runs

NEW = np.float32([[1, 2]])


def case_of(count):
    first = DataSet("step 1", {"past": arrays.store(NEW, storage.cached_blobs())})
    later = [DataSet(f"step {n}", {"past": Value("carried", blob="present")}) for n in range(2, count + 1)]
    return Case("m", Model("", "", 0, (), ()), (first, *later))


def rolled_out(step, count):
    session = SimpleNamespace(run=lambda feeds: {"present": step(feeds["past"])}, facts=dict, close=dict)
    data_sets = msgspec.to_builtins([each.inputs for each in case_of(count).data_sets])
    job = {"data_sets": data_sets, "blobs": str(storage.cache_folder("blobs"))}
    outputs = []
    runs.run_model(SimpleNamespace(open_model=lambda job: session), job, outputs.append)
    return msgspec.convert(outputs, tuple[Values, ...])


def append(past):
    return np.concatenate([past, NEW])


def verdict_on(outcome, golden_step=append):
    golden = Golden("cell", "", Witness("golden", rolled_out(golden_step, 5)))
    return Judge(case_of(5), Evidence(golden), Tolerance(), storage.cached_blobs()).verdict(outcome)


def test_a_growing_cache_takes_room_in_step_with_its_length():
    assert byte_size(*rolled_out(append, 20)) == 21 * NEW.nbytes


@pytest.mark.parametrize(
    "wrong",
    [
        lambda past: np.concatenate([past, NEW * 2]),
        lambda past: np.concatenate([past * 2, NEW]),
        lambda past: np.concatenate([past, NEW, NEW]),
        lambda past: NEW,  # just what the golden's stored addition holds
    ],
    ids=["new entry", "old entries", "too long", "dropped"],
)
def test_a_wrong_cache_is_a_mismatch_at_its_own_step(wrong):
    outputs = rolled_out(lambda past: wrong(past) if len(past) == 3 else append(past), 5)
    verdict = verdict_on(Outcome("ok", outputs))
    assert verdict.status == "mismatch"
    assert verdict.detail.startswith("In step 3: present")


def test_earlier_entries_that_are_rounded_anew_pass():
    outputs = rolled_out(lambda past: append(np.nextafter(past, np.float32(9))), 5)
    assert verdict_on(Outcome("ok", outputs)).status == "pass"


@pytest.mark.parametrize(("state", "after_a_mismatch"), [("error", "mismatch"), ("crash", "crash")])
def test_a_rollout_that_ends_early_names_its_first_fault(state, after_a_mismatch):
    sound = verdict_on(Outcome(state, rolled_out(append, 3), detail="Boom."))
    assert (sound.status, sound.detail) == (state, "In step 4: Boom.")
    wrong = verdict_on(Outcome(state, rolled_out(lambda past: append(past)[:2], 3), detail="Boom."))
    assert wrong.status == after_a_mismatch
    assert wrong.detail.startswith("In step 2: ")


def test_steps_with_no_finite_value_are_no_pass():
    def blow_up(past):
        return past + 1 if past[0, 0] < 3 else past * np.float32("inf")

    verdict = verdict_on(Outcome("ok", rolled_out(blow_up, 5)), blow_up)
    assert verdict.status == "inconclusive"
    assert verdict.detail.startswith("In step 3 ")


def test_a_step_has_at_least_the_noise_of_those_before_it():
    noise = ({"y": 1.0}, {"y": 3.0}, {"y": 2.0})
    assert rollouts.accumulated(case_of(3), noise) == ({"y": 1.0}, {"y": 3.0}, {"y": 3.0})


def test_caches_that_added_the_same_entries_to_other_ones_are_measured_apart():
    def spoil_once(past):
        return np.concatenate([past, NEW * 2]) if len(past) == 2 else append(past)

    blobs = storage.cached_blobs()
    sound, wrong = (Outcome("ok", rolled_out(step, 5)) for step in (append, spoil_once))
    spec = CaseSpec(case_of(5), Tolerance(Rule(metric="f", max=1)))
    golden = Golden("cell", "", Witness("golden", sound.outputs))
    table = MetricTable({"f": lambda got, want, inputs: abs(got - want).max()}, blobs, Progress())
    table.gather(spec, golden, [wrong, sound])
    judge = Judge(spec.case, Evidence(golden, measurements=table.get(spec)), spec.tolerance, blobs)
    assert [each.value for each in judge.verdict(wrong).metrics] == [0, 2, 2, 2, 2]
    assert judge.verdict(sound).status == "pass"
