"""The pairs of cells that --from, --to and a matrix give."""

import pytest

from onnx_matrix.errors import UsageError
from onnx_matrix.qualification.upgrades import plan_upgrades
from support.upgrades import CATALOGUE, matrix


def cell_pairs(of, from_, to):
    (upgrade,) = plan_upgrades(of, from_, [to], CATALOGUE)
    return [
        (str(cell_pair.before), str(cell_pair.after), cell_pair.optional) for cell_pair in upgrade.cell_pairs
    ]


def test_each_distinct_platform_of_the_runtime_is_a_pair_of_cells():
    shipped = matrix(
        "ort@1.14/opt=disable", "ort@1.15/opt=disable", "tvm/arm64", optional=["ort/cuda", "ort/opt=disable"]
    )
    assert cell_pairs(shipped, "ort@1.18", "ort@1.20") == [
        ("ort@1.18.1/opt=disable", "ort@1.20.1/opt=disable", False),
        ("ort@1.18.1/cuda", "ort@1.20.1/cuda", True),
    ]
    assert cell_pairs(matrix("tvm/arm64"), "ort@1.18", "ort@mine") == [("ort@1.18.1", "ort@mine", False)]


def test_named_parts_win_on_their_own_side_and_equal_pairs_merge():
    shipped = matrix("ort/opt=all", "ort/opt=disable", "ort")
    assert cell_pairs(shipped, "ort@1.18/opt=basic", "ort@1.20/opt=basic") == [
        ("ort@1.18.1/opt=basic", "ort@1.20.1/opt=basic", False)
    ]
    assert cell_pairs(shipped, "ort@1.18/opt=disable", "ort@1.18") == [
        ("ort@1.18.1/opt=disable", "ort@1.18.1/opt=all", False)
    ]
    assert cell_pairs(matrix("ort/arm64/cpu=cortex-a72"), "ort@1.18", "ort@1.18/x86_64") == [
        ("ort@1.18.1/arm64/cpu=cortex-a72", "ort@1.18.1/x86_64", False)
    ]


def test_another_runtime_takes_only_the_common_options():
    assert cell_pairs(matrix("ort/opt=disable/threads=4"), "ort@1.18", "trt@1.20.1") == [
        ("ort@1.18.1/opt=disable/threads=4", "tensorrt@1.20.1/cuda/threads=4", False)
    ]
    (upgrade,) = plan_upgrades(matrix("ort/cuda"), "ort@1.18", ["openvino@1.20.1"], CATALOGUE)
    assert list(map(str, upgrade.cell_pairs[0].cells)) == ["ort@1.18.1/cuda"]


def test_candidates_are_in_order_and_leave_out_the_baseline():
    upgrades = plan_upgrades(matrix(), "ort@1.19.0", ["ort@mine", "ort@1.20", "ort@1.18..latest"], CATALOGUE)
    assert [upgrade.candidate.version for upgrade in upgrades] == ["1.18.1", "1.19.2", "1.20.1", "mine"]


@pytest.mark.parametrize(
    ("from_", "to", "words"),
    [
        ("ort@1.18..1.20", ["ort"], "one is needed"),
        ("ort@1.20", ["ort@latest/opt=all"], "is the baseline"),
        ("ort@1.18", ["ort@1.99"], "no release 1.99"),
        ("ort@1.18", [], "No candidate"),
    ],
)
def test_an_upgrade_that_makes_no_sense_is_refused(from_, to, words):
    with pytest.raises(UsageError, match=words):
        plan_upgrades(matrix(), from_, to, CATALOGUE)
