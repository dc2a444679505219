from types import SimpleNamespace

import pytest

from onnx_matrix.evidence import exact_goldens
from onnx_matrix.judging import Difference, Golden, Witness
from onnx_matrix.judging.verdict import Region, RegionCheck
from onnx_matrix.reasons import Reason

MISS = Difference(Reason.VALUES, "differs")


@pytest.mark.parametrize(
    ("check", "origin", "label"),
    [
        (RegionCheck((Region("y", ("y",)),), (0,), True), "checked", "rounded"),
        (RegionCheck((Region("y", ("y",), MISS, True),), (0,), True), "checked", "reference"),
        (RegionCheck((Region("y", ("y",), MISS, False),), (0,), True), "single", "rounded"),
        (RegionCheck((Region("y", ("y",)),), (0,), False), "single", "rounded"),
        (None, "single", "rounded"),
    ],
)
def test_rounded_products_count_as_checked_only_if_their_regions_are_right(monkeypatch, check, origin, label):
    monkeypatch.setattr(exact_goldens, "RegionChecker", lambda *_: SimpleNamespace(check=lambda *_: check))
    exact = Golden("checked", "", Witness("reference", ()))
    golden = exact_goldens.rounded_unless_wrong(None, exact, Witness("rounded", (), "a cell"), None)
    assert (golden.origin, golden.witness.label) == (origin, label)
