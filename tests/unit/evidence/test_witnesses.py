"""The choice of the automatic golden, with cells that do as they are told."""

from dataclasses import replace

import numpy as np
import pytest

from support.witnesses import golden_of, right, role, scripted_cells, shaky, third, wrong


@pytest.mark.parametrize(
    ("script", "origin", "winner"),
    [
        ({"ort": right}, "checked", "reference"),
        ({"ort": "unsupported"}, "single", "reference"),
        ({"ort": "crash"}, "single", "reference"),
        ({"reference": "unsupported"}, "single", "ort"),
        ({"reference": "error"}, "single", "ort"),
        ({"reference": "timeout"}, "single", "ort"),
        ({}, "disputed", "reference"),
        ({"older": wrong}, "settled", "ort"),
        ({"older": right}, "disputed", "reference"),
        ({"older": right, "elsewhere": right}, "settled", "reference"),
        ({"elsewhere": wrong}, "disputed", "reference"),
        ({"tvm": right}, "settled", "reference"),
        ({"openvino": wrong, "tvm": "unsupported"}, "settled", "ort"),
        ({"openvino": wrong, "tvm": right}, "disputed", "reference"),
        ({"older": third, "elsewhere": third, "tvm": third}, "disputed", "reference"),
    ],
)
def test_who_is_believed(case, script, origin, winner):
    golden = golden_of(case, scripted_cells(**{"reference": right, "ort": wrong} | script))
    assert (golden.origin, role(golden.witness.cell)) == (origin, winner)
    disputed = origin == "disputed"
    assert (golden.rival is not None, golden.itself) == (disputed, None if disputed else golden.witness.cell)
    assert ("alone" in golden.description) == (origin == "single")


def test_a_runtime_on_the_same_cpu_cannot_vouch_for_integer_products(case):
    case = replace(case, model=replace(case.model, ops=("MatMulInteger",)))
    assert golden_of(case, scripted_cells(reference=right, ort=wrong, openvino=wrong)).origin == "disputed"
    assert golden_of(case, scripted_cells(reference=right, ort=wrong, openvino=right)).origin == "settled"


@pytest.mark.parametrize(
    ("reference", "ort", "generated", "origin"),
    [
        ("error", "error", False, "bad-inputs"),
        ("unsupported", "error", True, "bad-inputs"),
        ("error", "unsupported", True, "bad-inputs"),
        ("error", "unsupported", False, "missing"),
        ("unsupported", "crash", False, "missing"),
        ("unavailable", "unavailable", False, "missing"),
    ],
)
def test_when_neither_runs(case, reference, ort, generated, origin):
    golden = golden_of(replace(case, generated=generated), scripted_cells(reference=reference, ort=ort))
    assert (golden.origin, golden.witness) == (origin, None)


def test_a_slow_reference_is_waited_for_once_unless_fresh(case):
    runners = [scripted_cells(fresh, reference="timeout", ort=right) for fresh in (False, False, True)]
    assert all("too slow" in golden_of(case, evidence_runner).description for evidence_runner in runners)
    assert ["reference" in evidence_runner.runner.asked for evidence_runner in runners] == [True, False, True]


def test_a_difference_within_the_noise_asks_no_third_witness(case):
    evidence_runner = scripted_cells(reference=lambda x: shaky(x) + np.float32(0.001), ort=shaky)
    golden = golden_of(case, evidence_runner)
    assert golden.origin == "disputed" and "rounding noise" in golden.description
    assert set(evidence_runner.runner.asked) == {"reference", "ort"}


def test_an_unstable_kernel_does_not_excuse_itself(case):
    golden = golden_of(case, scripted_cells(reference=right, ort=shaky, tvm=right))
    assert (golden.origin, role(golden.witness.cell)) == ("settled", "reference")
