import pytest

from onnx_matrix.platforms.docker import images
from onnx_matrix.requirements import Requirements
from support import ROOT

REQUIREMENTS = Requirements("ort", "onnxruntime", "1.20.1")


@pytest.mark.parametrize("recipe", ["cpu", "cuda", "tensorrt"])
def test_a_recipe_holds_only_what_a_commit_can_apply(recipe):
    lines = (ROOT / "images" / recipe / "Dockerfile").read_text().splitlines()
    instructions = [line for line in lines if line and not line.startswith("#")]
    settings = images.recipe_settings(recipe)
    assert instructions[1:] == ["FROM ${BASE_IMAGE}", "COPY root/ /", *settings]
    assert {line.split()[0] for line in settings} <= {"ENV", "USER", "ENTRYPOINT", "CMD"}
    assert all(line.count("=") == 1 for line in settings if line.startswith("ENV")), "Podman reads only one"


def test_the_base_image_can_be_named(monkeypatch):
    monkeypatch.delenv("ONNX_MATRIX_BASE_IMAGE", raising=False)
    assert images.base_name(REQUIREMENTS, "arm64", "3.12") == "python:3.12-slim-bookworm"
    monkeypatch.setenv("ONNX_MATRIX_BASE_IMAGE", "ours/{recipe}-{arch}:{python}")
    assert images.base_name(REQUIREMENTS, "x86_64", "3.12") == "ours/cpu-amd64:3.12"
