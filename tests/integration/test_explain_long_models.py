"""A reduction of a long model starts where its error begins, and does not depend on that guess."""

import numpy as np
import pytest

from support import ask, text_model, write_case

NODES = 64  # in stretches of four
FAULT = """
    padded = Pad(t{0}, pads)
    t{2} = AveragePool<kernel_shape = [3, 3], count_include_pad = 0>(padded)
"""


def reduced(tmp_path, position, start=()):
    """Reduce a chain that has Pad and AveragePool at `position`, which 1.20.1 fuses wrongly.

    `start` takes the place of its first nodes.
    """
    lines = [f"t{number + 1} = Neg(t{number})" for number in range(NODES)]
    lines[: len(start)] = start
    lines[position : position + 2] = [FAULT.format(*range(position, position + 3))]
    nodes = "\n".join(lines)
    model = text_model(
        f"g (float[1, 1, 6, 6] t0) => (float[1, 1, 6, 6] t{NODES})"
        f"<int64[8] pads = {{0, 0, 1, 1, 0, 0, 1, 1}}> {{ {nodes} }}"
    )
    write_case(tmp_path / "long", model, [np.arange(1, 37, dtype=np.float32).reshape(1, 1, 6, 6)])
    code, answer = ask("explain", "long", "--on", "ort@1.20.1", "--steps", "reduce", cwd=tmp_path)
    assert (code, answer["good"], answer["reproduces"]) == (1, "ort@1.20.1/opt=disable", True)
    assert [node["position"] for node in answer["reduced"]["nodes"]] == [position, position + 1]
    return answer["reduced"]


@pytest.mark.parametrize("position", [1, 41, 62])
def test_a_fault_inside_a_stretch_takes_fewer_probes_than_halving(tmp_path, position):
    assert reduced(tmp_path, position)["probes"] <= 8


def test_a_fault_that_the_exposed_tensors_hide_is_still_found(tmp_path):
    assert reduced(tmp_path, 43)["probes"] > 8


def test_random_tensors_before_the_fault_do_not_mislead(tmp_path):
    assert reduced(tmp_path, 41, start=["t1 = RandomUniformLike<low = 1.0, high = 2.0>(t0)"])["probes"] <= 8


def test_an_earlier_error_that_dies_out_is_passed_over(tmp_path):
    start = [
        "t1 = Pad(t0, pads)",
        "t2 = AveragePool<kernel_shape = [3, 3], count_include_pad = 0>(t1)",
        "t3 = Neg(t2)",
        "t4 = Neg(t3)",
        "t5 = Sub(t4, t4)",
        "t6 = Add(t5, t0)",
    ]
    assert reduced(tmp_path, 41, start)["probes"] <= 8
