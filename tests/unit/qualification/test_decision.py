"""`go` means that nothing got worse, whatever else is wrong with a case."""

import random
from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix.execution import Outcome
from support.qualifications import decision, qualified
from support.verdicts import Sets, f32, ran

pytestmark = pytest.mark.usefixtures("empty_cache")

Y = f32(1, 2, 3, 4)
MISSES = (0, 0.01, 0.1, 1, 10)
NAMES = ("y", "z")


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
    found, _ = qualified({"y": Y, "z": Y}, {"y": Y, "z": Y}, {"y": Y, "z": -Y}, random=["z"])
    assert found.candidates[0].counts == {"identical": 1}


def test_running_out_of_memory_is_a_new_way_to_fail():
    assert decision(Y, "error", Outcome("error", reason="out-of-memory")) == "no-go"


def test_generated_inputs_that_leave_no_value_allow_no_go():
    empty = Y[:0]
    found, _ = qualified(empty, empty, empty, origin="checked", generated=True)
    gap = found.candidates[0].not_covered[-1]
    assert (found.exit_code, gap.cases, gap.outputs, gap.blocking) == (3, ("case",), ("y",), True)
    assert decision(empty, empty, empty, origin="checked") == "go"
