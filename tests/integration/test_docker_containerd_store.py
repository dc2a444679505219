"""Cells on a real engine with the containerd image store, where one image holds both architectures."""

import pytest

from onnx_matrix.platforms.docker import registry as pulling
from support import CASES, ask, base_images
from support.containers import containerd_engine
from support.registry import registry

pytestmark = pytest.mark.docker
# The bias is lost on arm64 alone, so the verdict tells which architecture ran.
VERDICTS = {"arm64": "mismatch", "x86_64": "pass"}


@pytest.fixture(scope="module")
def base():
    with registry(base_images.base_layer) as address:
        yield f"{address}/tiny:1"


@pytest.fixture
def engine(request, monkeypatch):
    found = containerd_engine(monkeypatch)
    if not found.local:
        pytest.skip("an engine on another machine cannot reach a registry on loopback")
    monkeypatch.setenv("ONNX_MATRIX_BASE_IMAGE", request.getfixturevalue("base"))
    monkeypatch.delenv("ONNX_MATRIX_PULL", raising=False)
    before = set(found.api.images(quiet=True))
    yield found
    for image in found.api.images():  # newest first, so each goes before its base
        if image["Id"] not in before and pulling.find(found, image["Id"], found.arch):
            found.api.remove_image(image["Id"], force=True)


def verdict(arch, folder):
    cell = f"ort@1.15.0/{arch}/via=docker/python={base_images.PYTHON}"
    _, answer = ask("run", CASES / "fp16-conv-bias", "--on", cell, "--fresh", cwd=folder)
    (result,) = answer["results"]
    assert result["status"] != "unavailable", result["detail"]
    return result["status"]


def test_a_base_that_was_pulled_for_the_other_architecture_alone_serves(engine, tmp_path):
    (foreign,) = set(VERDICTS) - {engine.arch}
    assert verdict(foreign, tmp_path) == VERDICTS[foreign]
    assert verdict(engine.arch, tmp_path) == VERDICTS[engine.arch]


@pytest.mark.slow
def test_a_base_that_the_user_pulled_for_both_architectures_serves_each(engine, base, tmp_path, monkeypatch):
    for arch in ("amd64", "arm64"):
        engine.api.pull(base, platform=f"linux/{arch}")
    monkeypatch.setenv("ONNX_MATRIX_PULL", "never")
    assert {arch: verdict(arch, tmp_path) for arch in VERDICTS} == VERDICTS
