import pytest

from onnx_matrix.errors import Unavailable
from onnx_matrix.execution.cluster.capabilities import Capabilities, fittest, own_release
from onnx_matrix.matrix.syntax import parse

WORKERS = {
    "intel": Capabilities(own_release(), "x86_64", 2, docker=True, emulates=("arm64", "x86_64")),
    "graviton": Capabilities(own_release(), "arm64", 2),
    "gpu": Capabilities(own_release(), "x86_64", 2, cuda=True),
}


@pytest.mark.parametrize(
    ("cell", "chosen"),
    [
        ("ort/linux/arm64", {"graviton"}),
        ("ort/arm64/cpu=cortex-a72", {"intel"}),
        ("ort/arm64/via=docker", {"intel"}),
        ("ort/linux/x86_64", {"intel", "gpu"}),
        ("ort/linux/x86_64/cuda", {"gpu"}),
    ],
)
def test_real_hardware_is_preferred_to_emulation(cell, chosen):
    assert fittest(parse(cell), WORKERS) == chosen


@pytest.mark.parametrize(
    ("cell", "workers", "reason"),
    [
        ("ort/linux/x86_64/cuda", {"intel": WORKERS["intel"]}, "no-gpu"),
        ("ort/linux/arm64", {"gpu": WORKERS["gpu"]}, "no-worker"),
        ("ort/linux/x86_64", {"old": Capabilities("0.0.1", "x86_64", 2)}, "no-worker"),
        # An empty cluster must not pass for absent hardware, which `optional` excuses.
        ("ort/linux/x86_64/cuda", {}, "no-worker"),
    ],
)
def test_a_cell_that_no_worker_can_run_is_unavailable(cell, workers, reason):
    with pytest.raises(Unavailable) as raised:
        fittest(parse(cell), workers)
    assert raised.value.reason == reason


MIXED = {
    "linux": Capabilities(own_release(), "x86_64", 2, emulates=("arm64",), wine=True),
    "mac": Capabilities(own_release(), "arm64", 2, docker=True, emulates=("x86_64",), system="macos"),
    "windows": Capabilities(own_release(), "x86_64", 2, system="windows"),
}


@pytest.mark.parametrize(
    ("cell", "chosen"),
    [
        ("ort/linux/x86_64", "linux"),
        ("ort/linux/arm64", "mac"),
        ("ort/macos/arm64", "mac"),
        ("ort/windows/x86_64", "windows"),
        ("ort/x86_64/via=wine", "linux"),
    ],
)
def test_a_cell_goes_to_a_worker_of_its_system(cell, chosen):
    assert fittest(parse(cell), MIXED) == {chosen}


def test_wine_serves_where_no_worker_has_windows_and_nothing_serves_for_macos():
    workers = {"linux": MIXED["linux"]}
    assert fittest(parse("ort/windows/x86_64"), workers) == {"linux"}
    with pytest.raises(Unavailable, match="No worker runs macos") as raised:
        fittest(parse("ort/macos/arm64"), workers)
    assert raised.value.reason == "no-system"
