from dataclasses import replace

import pytest

from onnx_matrix.hunts.records import Hunt, SetAside
from onnx_matrix.reports.answers import hunt as answer

CLEAN = Hunt("ort@1.20.1", 1, "results/x", models=100, finished=True)
LEFT = SetAside("unconfirmed", ("Mod",), "y has other values.", suspects=2)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "no fault found"),
        ({"set_aside": (LEFT,), "suspects": 2}, "not all is settled"),
        ({"finished": False}, "not all is settled"),
        ({"models": 0, "unsupported": 9}, "nothing was screened"),
    ],
)
def test_only_a_settled_hunt_reads_as_clean(changes, words):
    assert answer.headline(replace(CLEAN, **changes)).endswith(words)
