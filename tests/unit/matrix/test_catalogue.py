import sys

import pytest

from onnx_matrix.matrix import Catalogue
from onnx_matrix.packages.pypi import Release

WINDOWS, LINUX = "cp312-none-win_amd64", "cp312-none-manylinux_2_28_x86_64"
RELEASES = [
    Release("10.13.3.9", (LINUX, WINDOWS)),
    Release("10.14.1.48", (WINDOWS,)),
    Release("10.14.1.48.post1", (LINUX, WINDOWS)),
]


@pytest.mark.parametrize(("system", "in_range"), [("linux", False), ("win32", True)])
def test_a_release_for_windows_alone_is_in_ranges_only_there(monkeypatch, system, in_range):
    catalogue = Catalogue(lambda cell, refresh: RELEASES)
    monkeypatch.setattr(sys, "platform", system)
    assert ("10.14.1.48" in [cell.version for cell in catalogue.cells("trt@10.13../cuda")]) == in_range
    assert catalogue.cell("trt@10.14.1.48/cuda").version == "10.14.1.48"
