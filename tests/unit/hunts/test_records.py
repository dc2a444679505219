from dataclasses import replace

import pytest

from onnx_matrix.hunts.records import Hunt, KnownFault, SetAside

CLEAN = Hunt("ort@1.20.1", 1, "results/x", models=100, finished=True)


def aside(ruling):
    return {"set_aside": (SetAside(ruling, ("Mod",), "", suspects=1),)}


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({}, 0),
        ({"known": (KnownFault("pad", "mismatch", ("Pad",), (), 3),)}, 0),
        (aside("no-fault"), 0),
        (aside("limit"), 0),
        (aside("inconclusive"), 3),
        (aside("unconfirmed"), 3),
        ({"models": 0, "unsupported": 100}, 3),
        ({"problem": "There is no GPU."}, 3),
        ({"unavailable": {"disk-full": 1}}, 3),
        ({"finished": False}, 3),
    ],
)
def test_a_hunt_without_findings_passes_only_if_all_is_settled(changes, code):
    assert replace(CLEAN, **changes).exit_code == code
