import platform
import sys

import pytest

from onnx_matrix.host import host_arch


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for sysctl is a shell script")
@pytest.mark.parametrize(
    ("sysctl", "arch"), [("echo 1", "arm64"), ("echo 0", "x86_64"), ("exit 1", "x86_64")]
)
def test_an_intel_python_on_a_mac_knows_the_hardware(tmp_path, monkeypatch, sysctl, arch):
    (tmp_path / "sysctl").write_text(f"#!/bin/sh\n{sysctl}\n")
    (tmp_path / "sysctl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    assert host_arch.__wrapped__() == arch
