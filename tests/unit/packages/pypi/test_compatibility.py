import platform

import pytest

from onnx_matrix.packages.pypi import Release
from onnx_matrix.packages.pypi.compatibility import Machine, python_minors

LINUX = Machine("arm64", "linux", "2.28")


@pytest.mark.parametrize(
    ("tags", "minors"),
    [
        ("cp311-cp311-manylinux_2_27_aarch64.manylinux_2_28_aarch64", ["3.11"]),
        ("cp310-none-manylinux2014_aarch64", ["3.10"]),
        ("cp312-cp312-linux_aarch64", ["3.12"]),
        ("cp312-abi3-manylinux_2_17_aarch64", ["3.12", "3.13"]),
        ("py2.py3-none-any", ["3.10", "3.11", "3.12", "3.13"]),
        ("cp311-cp311-manylinux_2_31_aarch64", []),
        ("cp311-cp311-manylinux_2_28_x86_64", []),
        ("cp311-cp311-musllinux_1_2_aarch64", []),
        ("cp313-cp313t-manylinux_2_28_aarch64", []),
        ("pp311-pypy311_pp73-manylinux_2_28_aarch64", []),
    ],
)
def test_a_wheels_tags_decide_its_pythons(tags, minors):
    assert python_minors(Release("1", (tags,), ">=3.10,<3.14"), LINUX) == minors


def test_a_mac_takes_no_wheel_for_a_later_macos(monkeypatch):
    monkeypatch.setattr(platform, "mac_ver", lambda: ("13.4", ("", "", ""), "x86_64"))
    wheels = ("cp310-cp310-macosx_11_0_universal2", "cp311-cp311-macosx_13_0_arm64")
    unfit = ("cp312-cp312-macosx_14_0_arm64", "cp313-cp313-macosx_13_0_x86_64", "cp39-cp39-win_arm64")
    assert python_minors(Release("1", wheels + unfit), Machine("arm64", "macos")) == ["3.10", "3.11"]


def test_the_machines_system_decides_and_not_the_hosts():
    release = Release("1", ("cp310-cp310-win_amd64", "cp311-cp311-manylinux_2_28_x86_64"))
    assert python_minors(release, Machine("x86_64", "windows")) == ["3.10"]
