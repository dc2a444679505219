"""The container engine for the tests, and what they ask of it."""

import os
import time

import pytest

from onnx_matrix.cell import Build, Cell
from onnx_matrix.platforms.docker.engine import LABEL, connect


def named_engine():
    """Tests add images and kill containers, so they use no engine that they were not pointed at."""
    if not os.environ.get("DOCKER_HOST"):
        pytest.skip("needs a container engine: set DOCKER_HOST, or source .ci/docker.sh to start one")
    return connect()


def containerd_engine(patch):
    """Point DOCKER_HOST at the engine that has the containerd image store."""
    address = os.environ.get("TEST_CONTAINERD_HOST")
    if not address:
        pytest.skip("needs the containerd image store: set TEST_CONTAINERD_HOST, or source .ci/docker.sh")
    patch.setenv("DOCKER_HOST", address)
    engine = connect()
    assert engine.multi_platform, f"{address} does not have the containerd image store"
    return engine


def in_docker(version, arch=None, image=None, **options):
    build = Build(version, image=image) if image else None
    return Cell("ort", version, arch, build=build).with_options(via="docker", **options)


def containers_of(engine, pid=None):
    """The ids of the containers that a process has made, running or not."""
    found = engine.api.containers(all=True, filters={"label": f"{LABEL}={pid or os.getpid()}"})
    return [container["Id"] for container in found]


def eventually(condition, patience=60):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result
