import pytest

from onnx_matrix.worker.adapters.ort_names import still_on


@pytest.mark.parametrize(
    ("names", "version", "running"),
    [
        (["GeluFusion"], "1.20.1", ["GeluFusionL1", "GeluFusionL2"]),
        (["GeluFusion"], "1.18.1", []),
        (["GeluFusionL2"], "1.18.1", ["GeluFusion"]),
        (["GeluFusion", "GeluFusionL1", "GeluFusionL2"], "1.18.1", []),
    ],
)
def test_an_optimizer_that_was_renamed_stays_on_unless_this_releases_name_is_given(names, version, running):
    assert still_on(names, version) == running
