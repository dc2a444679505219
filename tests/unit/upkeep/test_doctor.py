import pytest

from onnx_matrix.packages import pythons
from onnx_matrix.upkeep import doctor


@pytest.fixture(autouse=True)
def mirrors(tmp_path, monkeypatch, empty_cache):
    """The index and the channel are folders, and the engine's socket is missing."""
    for name in ("simple/onnxruntime/onnxruntime-1.20.1-py3-none-any.whl", "channel/noarch/repodata.json"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    monkeypatch.setenv("UV_DEFAULT_INDEX", (tmp_path / "simple").as_uri())
    monkeypatch.setenv("UV_INDEX", (tmp_path / "simple").as_uri())
    monkeypatch.setenv("ONNX_MATRIX_CONDA_CHANNEL", (tmp_path / "channel").as_uri())
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    monkeypatch.setenv("ONNX_MATRIX_NODE", "conda")
    monkeypatch.setenv("ONNX_MATRIX_BROWSER", "absent-browser")
    monkeypatch.setattr(pythons, "find", lambda minor: minor == "3.12")


def by_name():
    return {finding.name: finding for finding in doctor.examine()}


def test_a_sound_machine_is_examined_without_installing_anything(empty_cache):
    findings = by_name()
    assert all(findings[name].ok for name in ("cache", "package index", "conda-forge", "native", "Pythons"))
    assert {"QEMU arm64", "QEMU x86_64", "GPU"} < set(findings)
    assert "Found 3.12." in findings["Pythons"].detail
    assert "conda-forge" in findings["Node.js"].detail
    assert "ONNX_MATRIX_BROWSER" in findings["browser"].remedy
    assert not findings["Docker"].ok
    assert "DOCKER_HOST" in findings["Docker"].remedy
    assert not list(empty_cache.iterdir())


def test_each_failure_has_its_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ONNX_MATRIX_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setenv("UV_DEFAULT_INDEX", (tmp_path / "absent").as_uri())
    monkeypatch.setenv("UV_INDEX", (tmp_path / "absent").as_uri())
    monkeypatch.setenv("ONNX_MATRIX_CONDA_CHANNEL", (tmp_path / "absent").as_uri())
    findings = by_name()
    assert "ONNX_MATRIX_CACHE" in findings["cache"].remedy
    assert "lists no onnxruntime" in findings["package index"].detail
    assert "ONNX_MATRIX_CONDA_CHANNEL" in findings["conda-forge"].remedy
    assert all(bool(finding.remedy) != finding.ok for finding in findings.values())
    text = doctor.render(list(findings.values()))
    assert text.startswith("FAILED  cache")
    assert max(map(len, text.splitlines())) <= 80


def test_a_nearly_full_disk_is_a_failure(monkeypatch):
    monkeypatch.setattr(doctor, "MIN_FREE", 1 << 70)
    assert "cache prune" in by_name()["cache"].remedy
