import sys

import pytest

from onnx_matrix.errors import Unavailable
from onnx_matrix.platforms import emulators

pytestmark = [
    pytest.mark.usefixtures("empty_cache"),
    pytest.mark.skipif(sys.platform != "linux", reason="QEMU's user mode needs Linux"),
]


def raising(reason):
    def fail(*arguments):
        raise Unavailable(reason, f"Because of {reason}.")

    return fail


def on_path(folder, monkeypatch, name, version):
    program = folder / name
    program.write_text(f"#!/bin/sh\necho '{name} version {version} (Some 1:{version}+dfsg)'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return program


@pytest.mark.parametrize(("version", "serves"), [("7.2.22", False), ("8.2.2", True), ("10.0.2", True)])
def test_an_arm64_qemu_on_path_is_used_only_if_it_is_new_enough(tmp_path, monkeypatch, version, serves):
    program = on_path(tmp_path, monkeypatch, "qemu-aarch64", version)
    assert emulators.at_hand("arm64") == (program if serves else None)


def test_offline_an_old_qemu_serves_unless_it_would_silently_lack_avx(tmp_path, monkeypatch):
    monkeypatch.setattr(emulators, "_sources", lambda arch, static: [raising("install-failed")])
    program = on_path(tmp_path, monkeypatch, "qemu-aarch64", "6.2.0")
    assert emulators.emulator("arm64", print) == program
    on_path(tmp_path, monkeypatch, "qemu-x86_64", "6.2.0")
    with pytest.raises(Unavailable, match="qemu-user"):
        emulators.emulator("x86_64", print)
