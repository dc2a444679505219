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


def trt(version, build=None, **options):
    return Cell("tensorrt", version, cuda=True, build=build).with_options(**options)


@pytest.mark.parametrize(
    ("cell", "package", "libraries", "from_nvidia"),
    [
        (trt("8.6.1"), "tensorrt-bindings", ["tensorrt-libs==8.6.1"], True),
        (trt("10.8.0.43"), "tensorrt-cu12-bindings", ["tensorrt-cu12-libs==10.8.0.43"], False),
        (
            trt("11.4.0.106", toolkit="13"),
            "tensorrt-cu13-bindings",
            ["tensorrt-cu13-libs==11.4.0.106"],
            False,
        ),
        (
            trt("w", Build("w", wheel="tensorrt-10.9.0.34-cp311-none-any.whl")),
            "tensorrt-cu12-bindings",
            [],
            False,
        ),
    ],
)
def test_tensorrt_names_its_bindings_and_matching_libraries(cell, package, libraries, from_nvidia):
    requirements = runtimes.requirements_of(cell)
    assert requirements.package == package and package in runtimes.listed_packages(cell.at("latest"))
    assert [name for name in requirements.also if "-libs" in name] == libraries
    assert bool(requirements.extra_index) == from_nvidia
