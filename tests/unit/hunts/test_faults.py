import pytest

from onnx_matrix.hunts.faults import Fault, cause_in, original_of

PAD = Fault("mismatch", ("Pad", "AveragePool"), ("Pad_Fusion",), True)
SUM = Fault("mismatch", ("ReduceSum",), symptom="values int64")
REFUSED = Fault("error", ("Gather",), symptom="index out of range")


@pytest.mark.parametrize(
    ("fault", "original"),
    [
        (Fault("mismatch", ("Pad", "MaxPool"), ("Pad_Fusion",), True), PAD),
        (Fault("mismatch", ("Pad", "Cast", "Conv"), ("CastElimination", "Pad_Fusion"), True), PAD),
        (Fault("error", ("Pad", "AveragePool"), ("Pad_Fusion",), True), None),
        (Fault("mismatch", ("Pad", "AveragePool"), ("NchwcTransformer",), True), None),
        (Fault("mismatch", ("Pad", "AveragePool")), None),
        (Fault("mismatch", ("ReduceSum",), symptom="shape float32"), SUM),
        (Fault("mismatch", ("Transpose", "ReduceSum")), SUM),
        (Fault("mismatch", ("Transpose", "ReduceSum"), is_optimised=True), None),
        (Fault("mismatch", ("ReduceL1",), symptom="values int64"), SUM),
        (Fault("mismatch", ("ReduceL1",), symptom="shape int64"), None),
        (Fault("mismatch", ("Pow",), symptom="values int64"), None),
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


def test_messages_that_differ_in_names_and_numbers_have_one_cause():
    one = cause_in("While running ReduceL1 node. Name:'n1' axis 3 is out of {2,3}", ["ReduceL1"])
    other = cause_in("While running ReduceSum node. Name:'last' axis -12 is out of {}", ["ReduceSum"])
    assert one == other == "While running node Name axis is out of"
