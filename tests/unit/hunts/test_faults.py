from dataclasses import replace

import pytest

from onnx_matrix.hunts.faults import Fault, cause_in, original_of, without_constants

PAD = Fault("mismatch", ("Pad", "AveragePool"), ("Pad_Fusion",), True)
SUM = Fault("mismatch", ("ReduceSum",), symptom="values")
REFUSED = Fault("error", ("Gather",), symptom="index out of range")


@pytest.mark.parametrize(
    ("fault", "original"),
    [
        (Fault("mismatch", ("Pad", "MaxPool"), ("Pad_Fusion",), True), PAD),
        (Fault("mismatch", ("Pad", "Cast", "Conv"), ("CastElimination", "Pad_Fusion"), True), PAD),
        (Fault("error", ("Pad", "AveragePool"), ("Pad_Fusion",), True), None),
        (Fault("mismatch", ("Pad", "AveragePool"), ("NchwcTransformer",), True), None),
        (Fault("mismatch", ("Pad", "AveragePool")), None),
        (Fault("mismatch", ("ReduceSum",), symptom="shape"), SUM),
        (Fault("mismatch", ("Transpose", "ReduceSum")), SUM),
        (Fault("mismatch", ("Transpose", "ReduceSum"), is_optimised=True), None),
        (Fault("mismatch", ("ReduceL1",), symptom="values"), SUM),
        (Fault("mismatch", ("ReduceL1",), symptom="shape"), None),
        (Fault("mismatch", ("Pow",), symptom="values"), None),
        (Fault("crash", ("ReduceSum",)), None),
        (Fault("error", ("GatherND",), symptom="index out of range"), REFUSED),
        (Fault("error", ("GatherND",), symptom="null pointer"), None),
    ],
)
def test_which_fault_a_later_one_repeats(fault, original):
    assert original_of(fault, [PAD, SUM, REFUSED]) == original


def test_one_operator_is_reported_among_two_sets_of_neighbours_at_most():
    first, second, third = (Fault("mismatch", ("Cast", op)) for op in ("Add", "Mul", "Sub"))
    assert original_of(second, [first]) is None
    assert original_of(third, [first, second]) == first
    assert original_of(Fault("mismatch", ("Cast",)), [first, second]) is None


def test_a_fault_of_a_constant_alone_hides_no_other():
    constant, other = (Fault("error", without_constants(ops)) for ops in (["Constant"], ["Constant", "Add"]))
    assert original_of(replace(other, symptom="overflow"), [constant]) is None


def test_messages_that_differ_in_names_and_numbers_have_one_cause():
    one = cause_in("While running ReduceL1 node. Name:'n1' axis 3 is out of {2,3}", ["ReduceL1"])
    other = cause_in("While running ReduceSum node. Name:'last' axis -12 is out of {}", ["ReduceSum"])
    assert one == other == "While running node Name axis is out of"


@pytest.mark.parametrize(("symptom", "is_repeat"), [("shape", True), ("values float", False)])
def test_a_family_shares_its_shapes_but_not_its_formulas(symptom, is_repeat):
    first, second = (Fault("mismatch", (op,), symptom=symptom) for op in ("MaxPool", "LpPool"))
    assert (original_of(second, [first]) == first) == is_repeat


def test_an_optimizer_is_the_same_at_both_levels():
    first, second = (Fault("error", ("Sub",), (f"LayerNormFusionL{level}",), True) for level in (1, 2))
    assert original_of(second, [first]) == first
