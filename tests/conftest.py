import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from onnx_matrix import storage
from onnx_matrix.execution.local import LocalRunner

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Tests share their environments with each other, and leave the user's own cache alone.
os.environ.setdefault("ONNX_MATRIX_CACHE", str(Path(__file__).parents[1] / ".cache" / "tests"))
os.environ.pop("GITHUB_STEP_SUMMARY", None)
# Hundreds of tests start the command, which without bytecode takes three times as long.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ONNX_MATRIX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def blobs():
    return storage.cached_blobs()


@pytest.fixture(scope="module")
def runner():
    local = LocalRunner()
    yield local
    local.close()
