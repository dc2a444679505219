import pytest

from onnx_matrix import runtimes
from onnx_matrix.cell import Build, Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.packages import pypi
from onnx_matrix.packages.pypi import wheels


def requirements(version, arch=None, build=None, **options):
    return runtimes.requirements_of(Cell("tensorrt", version, arch, True, tuple(options.items()), build))


@pytest.mark.parametrize(("version", "allowed"), [("8.6.1", True), ("10.8.0.43", True), ("10.9.0.34", False)])
def test_releases_up_to_10_8_may_have_an_executable_stack(version, allowed):
    assert (("GLIBC_TUNABLES", "glibc.rtld.execstack=2") in requirements(version).env) == allowed


def test_a_build_of_unknown_version_may_have_one_too():
    assert "GLIBC_TUNABLES" in dict(requirements("mine", build=Build("mine", python="python")).env)


def test_10_13_for_cuda_13_gets_the_cuda_runtime_under_its_present_name():
    assert requirements("10.13.3.9", toolkit="13").without == ("nvidia-cuda-runtime-cu13",)
    assert "nvidia-cuda-runtime==13.*" in requirements("10.13.3.9", toolkit="13").also
    assert requirements("10.13.3.9").without == requirements("10.15.1.29", toolkit="13").without == ()


def test_arm64_from_10_13_2_is_pointed_to_cuda_13(monkeypatch):
    listed = pypi.Release("10.13.2.6", ("cp312-none-manylinux_2_28_x86_64", "cp312-none-win_amd64"))
    monkeypatch.setattr(pypi, "release", lambda package, version: listed)
    with pytest.raises(Unavailable, match="toolkit=13"):
        wheels.python_for(requirements(listed.version, "arm64"), wheels.Machine("arm64", "linux", "2.39"))
