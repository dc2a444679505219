"""Pulls by a real engine, from registries that the tests run on loopback."""

import socket
from dataclasses import replace

import docker
import pytest

from onnx_matrix.errors import Unavailable
from onnx_matrix.host import DOCKER_ARCH
from onnx_matrix.platforms.docker import registry as engine_images
from support.containers import containerd_engine, named_engine
from support.registry import registry

pytestmark = pytest.mark.docker


@pytest.fixture(params=["named", "containerd"])
def engine(request, monkeypatch):
    found = named_engine() if request.param == "named" else containerd_engine(monkeypatch)
    if not found.local:
        pytest.skip("an engine on another machine cannot reach a registry on loopback")
    monkeypatch.delenv("ONNX_MATRIX_PULL", raising=False)
    return found


def obtain(engine, name, arch, logged):
    return list(engine_images.candidates(engine, name, arch, logged.append))[-1]


def test_each_architecture_is_pulled_once_and_the_name_keeps_the_engines_own(engine):
    foreign = "arm64" if engine.arch == "x86_64" else "x86_64"
    logged = []
    with registry() as address:
        name = f"{address}/tiny:1"
        own, other = obtain(engine, name, engine.arch, logged), obtain(engine, name, foreign, logged)
    try:
        assert (obtain(engine, name, engine.arch, logged), obtain(engine, name, foreign, logged)) == (
            own,
            other,
        )
        assert len(logged) == 2
        for image, arch in ((own, engine.arch), (other, foreign)):
            assert image.platform == f"linux/{DOCKER_ARCH[arch]}"
            assert image.path.endswith(DOCKER_ARCH[arch])
        named = engine.api.inspect_image(name)
        assert (named["Id"], named["Architecture"]) == (own.id, DOCKER_ARCH[engine.arch])
    finally:
        for image_id in {own.id, other.id}:
            engine.api.remove_image(image_id, force=True)


def test_a_foreign_image_is_not_left_under_the_users_name(engine):
    with registry() as address:
        name = f"{address}/tiny:1"
        image = obtain(engine, name, "arm64" if engine.arch == "x86_64" else "x86_64", [])
    try:
        assert engine_images.find(engine, name, engine.arch) is None
    finally:
        engine.api.remove_image(image.id, force=True)


def test_a_missing_image_is_asked_for_once_and_does_not_condemn_its_registry(engine):
    logged = []
    with registry() as address:
        for _ in range(2):
            with pytest.raises(Unavailable, match=r"Cannot pull .*/absent:1 for linux/") as caught:
                obtain(engine, f"{address}/absent:1", engine.arch, logged)
        assert (caught.value.reason, len(logged)) == ("no-image", 1)
        engine.api.remove_image(obtain(engine, f"{address}/tiny:1", engine.arch, logged).id, force=True)


def test_a_silent_registry_is_given_up_and_not_asked_for_another_image(engine, monkeypatch):
    monkeypatch.setattr(engine_images, "FIRST_ANSWER_SECONDS", 0.3)
    logged = []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for tag in ("3.10", "3.11"):
            with pytest.raises(Unavailable, match="did not answer"):
                obtain(engine, f"127.0.0.1:{silent.getsockname()[1]}/python:{tag}", "arm64", logged)
    assert len(logged) == 1


def test_pulls_can_be_forbidden(engine, monkeypatch):
    monkeypatch.setenv("ONNX_MATRIX_PULL", "never")
    with registry() as address, pytest.raises(Unavailable, match="ONNX_MATRIX_PULL=never"):
        obtain(engine, f"{address}/tiny:1", engine.arch, [])


def test_a_malformed_name_is_refused(engine):
    with pytest.raises(Unavailable, match="Cannot use the image 'Not A Name'") as caught:
        obtain(engine, "Not A Name", engine.arch, [])
    assert caught.value.reason == "no-image"


def test_a_missing_credential_helper_is_named(engine, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"credsStore": "absent"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    configured = replace(engine, api=docker.from_env().api)
    with registry() as address, pytest.raises(Unavailable, match="docker-credential-absent") as caught:
        obtain(configured, f"{address}/tiny:1", engine.arch, [])
    assert caught.value.reason == "no-image"
    assert "credsStore" in caught.value.detail
