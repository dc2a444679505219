import pytest

from onnx_matrix.platforms.docker.survey import Launcher, with_engines_emulator
from onnx_matrix.requirements import Target

ARM64 = Target("arm64")
LAUNCHER = Launcher("/usr/bin/python3", "1000")


def test_an_engines_qemu_is_told_the_cpu_model():
    launcher = with_engines_emulator(
        "qemu-aarch64 version 9.2.2 (v9.2.2)\nCopyright", LAUNCHER, ARM64, can_lend=True
    )
    plan = launcher.plan("image", None, "-V")
    assert launcher.engine_emulator == "QEMU 9.2.2"
    assert (plan.command, plan.env) == (("/usr/bin/python3", "-V"), {"QEMU_CPU": "neoverse-n1"})


@pytest.mark.parametrize(
    ("printed", "target", "can_lend", "serves"),
    [
        ("qemu-aarch64 version 7.2.22 (Debian)", ARM64, True, False),
        ("qemu-aarch64 version 7.2.22 (Debian)", ARM64, False, True),
        ("ran\n", Target("x86_64"), False, True),
        ("ran\n", Target("x86_64", cpu="Nehalem"), False, False),
        ("", ARM64, False, False),
    ],
)
def test_an_engines_emulator_is_used_only_where_it_serves(printed, target, can_lend, serves):
    assert (with_engines_emulator(printed, LAUNCHER, target, can_lend) is not None) == serves
