import platform
import sys

import pytest

from onnx_matrix.packages import pythons


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for Python is a shell script")
@pytest.mark.parametrize(("machine", "serves"), [("x86_64", False), ("arm64", True)])
def test_on_apple_silicon_no_intel_python_serves_not_even_our_own(tmp_path, monkeypatch, machine, serves):
    minor = f"3.{sys.version_info.minor}"
    python = tmp_path / f"python{minor}"
    python.write_text(f"#!/bin/sh\necho {minor} CPython False {machine}\n")
    python.chmod(0o755)
    for name in ("PATH", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(pythons, "host_arch", lambda: "arm64")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    assert pythons.find.__wrapped__(minor) == (python if serves else None)
