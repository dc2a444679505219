import pytest

from onnx_matrix.errors import Unavailable
from onnx_matrix.platforms import ExitStatus, docker, gpu
from onnx_matrix.platforms.docker import engine, gpus
from onnx_matrix.platforms.docker.registry import Image
from onnx_matrix.platforms.docker.survey import Launcher
from onnx_matrix.requirements import Requirements, Target

REQUIREMENTS = Requirements("ort", "onnxruntime", "1.20.1")
LAUNCHER = Launcher("/usr/bin/python3", "1000")


@pytest.mark.parametrize(
    ("offers_gpus", "arch", "reason"),
    [(False, "x86_64", "no-gpu"), (True, "arm64", "needs-native"), (True, "x86_64", None)],
)
def test_a_remote_engine_serves_cuda_only_with_a_gpu_of_its_own(monkeypatch, offers_gpus, arch, reason):
    remote = engine.Engine(None, "remote", "28.0", "x86_64", local=False, offers_gpus=offers_gpus)
    monkeypatch.setattr(docker, "connect", lambda: remote)
    obstacle = docker.obstacle(REQUIREMENTS, Target(arch, cuda=True))
    assert (obstacle and obstacle.reason) == reason


@pytest.mark.parametrize(("version", "reason"), [("4.3.1", "gpu-failed"), ("5.4.0", None)])
def test_a_podman_that_would_drop_the_request_is_not_taken_for_absent_hardware(monkeypatch, version, reason):
    podman = engine.Engine(None, "", version, "x86_64", local=True, offers_gpus=False, podman=True, cdi=True)
    monkeypatch.setattr(docker, "connect", lambda: podman)
    monkeypatch.setattr(gpu, "probe", lambda: {"gpu": "A100"})
    obstacle = docker.obstacle(REQUIREMENTS, Target("x86_64", cuda=True))
    assert (obstacle and obstacle.reason) == reason


@pytest.mark.parametrize(("local", "reason"), [(True, "gpu-failed"), (False, "no-gpu")])
def test_a_gpu_that_is_here_and_does_not_reach_the_container_is_not_absent(monkeypatch, local, reason):
    monkeypatch.setattr(gpu, "probe", lambda: {"gpu": "A100"})
    monkeypatch.setattr(gpus, "output_of", lambda *arguments: ('{"error": null}', ExitStatus(0, "")))
    connected = engine.Engine(None, "", "28.0", "x86_64", local=local, offers_gpus=True)
    with pytest.raises(Unavailable, match="Container Toolkit") as caught:
        gpus.facts(connected, Image("base", "id", None, "", (), ""), LAUNCHER, ())
    assert caught.value.reason == reason
