"""What the container platform decides with no engine to ask."""

import socket
import struct
import subprocess
import sys
from dataclasses import replace

import pytest

from onnx_matrix.errors import Unavailable
from onnx_matrix.platforms import ExitStatus, docker, gpu
from onnx_matrix.platforms.docker import engine, gpus, images
from onnx_matrix.platforms.docker.container import Plan, request
from onnx_matrix.platforms.docker.registry import Image
from onnx_matrix.platforms.docker.streams import Streams
from onnx_matrix.platforms.docker.survey import Launcher, with_engines_emulator
from onnx_matrix.requirements import Requirements, Target
from support import ROOT

NEEDS = Requirements("ort", "onnxruntime", "1.20.1")
ARM64 = Target("arm64")
LAUNCHER = Launcher("/usr/bin/python3", "1000")


def test_having_no_engine_costs_no_import_of_the_sdk(tmp_path, monkeypatch):
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    script = (
        "import sys; from onnx_matrix.platforms import docker\n"
        "from onnx_matrix.requirements import Requirements, Target\n"
        "docker.engine.DEFAULT_SOCKET = sys.argv[1]\n"
        "print(docker.obstacle(Requirements('a', 'b', '1'), Target('arm64')).reason, 'docker' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "absent"], text=True)
    assert printed.split() == ["no-engine", "False"]


def test_an_engine_that_does_not_answer_is_named(tmp_path, monkeypatch):
    address = f"unix://{tmp_path}/s"
    monkeypatch.setenv("DOCKER_HOST", address)
    obstacle = docker.obstacle(NEEDS, ARM64)
    assert obstacle.reason == "no-engine"
    assert f"{address} does not answer" in obstacle.detail


@pytest.mark.parametrize(
    ("offers_gpus", "arch", "reason"),
    [(False, "x86_64", "no-gpu"), (True, "arm64", "needs-native"), (True, "x86_64", None)],
)
def test_a_remote_engine_serves_cuda_only_with_a_gpu_of_its_own(monkeypatch, offers_gpus, arch, reason):
    remote = engine.Engine(None, "remote", "28.0", "x86_64", local=False, offers_gpus=offers_gpus)
    monkeypatch.setattr(docker, "connect", lambda: remote)
    obstacle = docker.obstacle(NEEDS, Target(arch, cuda=True))
    assert (obstacle and obstacle.reason) == reason


def test_the_gpu_is_passed_in_only_when_asked_for(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    plan = Plan("image", ("python3",))
    without, with_gpu = request(plan), request(replace(plan, gpu=True))
    (devices,) = with_gpu["HostConfig"].pop("DeviceRequests")
    assert devices == {"Driver": "nvidia", "Count": -1, "Capabilities": [["gpu", "compute", "utility"]]}
    with_gpu["Env"].remove("CUDA_VISIBLE_DEVICES=2")
    assert with_gpu == without


def test_podman_is_asked_for_its_gpus_by_their_cdi_name():
    asked = request(Plan("image", ("python3",), gpu=True), cdi=True)
    assert asked["HostConfig"]["DeviceRequests"] == [{"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=all"]}]


@pytest.mark.parametrize(("version", "reason"), [("4.3.1", "gpu-failed"), ("5.4.0", None)])
def test_a_podman_that_would_drop_the_request_is_not_taken_for_absent_hardware(monkeypatch, version, reason):
    podman = engine.Engine(None, "", version, "x86_64", local=True, offers_gpus=False, podman=True, cdi=True)
    monkeypatch.setattr(docker, "connect", lambda: podman)
    monkeypatch.setattr(gpu, "probe", lambda: {"gpu": "A100"})
    obstacle = docker.obstacle(NEEDS, Target("x86_64", cuda=True))
    assert (obstacle and obstacle.reason) == reason


@pytest.mark.parametrize(("local", "reason"), [(True, "gpu-failed"), (False, "no-gpu")])
def test_a_gpu_that_is_here_and_does_not_reach_the_container_is_not_absent(monkeypatch, local, reason):
    monkeypatch.setattr(gpu, "probe", lambda: {"gpu": "A100"})
    monkeypatch.setattr(gpus, "output_of", lambda *arguments: ('{"error": null}', ExitStatus(0, "")))
    found = engine.Engine(None, "", "28.0", "x86_64", local=local, offers_gpus=True)
    with pytest.raises(Unavailable, match="Container Toolkit") as caught:
        gpus.facts(found, Image("base", "id", None, "", (), ""), LAUNCHER, ())
    assert caught.value.reason == reason


@pytest.mark.parametrize("recipe", ["cpu", "cuda", "tensorrt"])
def test_a_recipe_holds_only_what_a_commit_can_apply(recipe):
    lines = (ROOT / "images" / recipe / "Dockerfile").read_text().splitlines()
    instructions = [line for line in lines if line and not line.startswith("#")]
    settings = images.recipe_settings(recipe)
    assert instructions[1:] == ["FROM ${BASE_IMAGE}", "COPY root/ /", *settings]
    assert {line.split()[0] for line in settings} <= {"ENV", "USER", "ENTRYPOINT", "CMD"}
    assert all(line.count("=") == 1 for line in settings if line.startswith("ENV")), "Podman reads only one"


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


def test_the_base_image_can_be_named(monkeypatch):
    monkeypatch.delenv("ONNX_MATRIX_BASE_IMAGE", raising=False)
    assert images.base_name(NEEDS, "arm64", "3.12") == "python:3.12-slim-bookworm"
    monkeypatch.setenv("ONNX_MATRIX_BASE_IMAGE", "ours/{recipe}-{arch}:{python}")
    assert images.base_name(NEEDS, "x86_64", "3.12") == "ours/cpu-amd64:3.12"


def test_standard_error_never_mixes_with_messages_and_a_cut_frame_is_an_end():
    ours, theirs = socket.socketpair()
    frames = [(1, b"one "), (2, b"warning"), (1, b""), (1, b"two"), (2, b"!")]
    with theirs:
        theirs.sendall(
            b"".join(struct.pack(">BxxxI", kind, len(data)) + data for kind, data in frames) + b"\1"
        )
    with Streams(ours) as streams:
        assert b"".join(iter(lambda: streams.read(3), b"")) == b"one two"
        assert streams.log_tail == b"warning!"
