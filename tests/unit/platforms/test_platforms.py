import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from onnx_matrix import host, platforms, runtimes
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import host_arch
from onnx_matrix.matrix import syntax
from onnx_matrix.packages import debian
from onnx_matrix.platforms import docker, gpu, native, qemu
from onnx_matrix.reasons import ABSENT_HARDWARE
from onnx_matrix.requirements import Requirements, Target

REQUIREMENTS = Requirements("ort", "onnxruntime", "1.20.1")
HOST = host_arch()
FOREIGN = "arm64" if HOST == "x86_64" else "x86_64"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="QEMU's user mode needs Linux")


def raising(reason):
    def fail(*arguments):
        raise Unavailable(reason, f"Because of {reason}.")

    return fail


def providing(via):
    return lambda requirements, target, log: platforms.Environment(
        requirements, target, via, "python", None, (), {}
    )


@pytest.fixture(autouse=True)
def nothing_is_installed(monkeypatch, empty_cache):
    """Each platform answers with its name, and there is no engine."""
    for module, name in ((native, "native"), (docker, "docker"), (qemu, "qemu")):
        monkeypatch.setattr(module, "prepare", providing(name))
    monkeypatch.setattr(docker, "connect", raising("no-engine"))
    monkeypatch.setattr(debian, "usable", lambda: True)


@pytest.fixture
def engine(monkeypatch):
    monkeypatch.setattr(docker, "obstacle", lambda requirements, target: None)


def chosen(target, requirements=REQUIREMENTS):
    return platforms.prepare(requirements, target, print).via


def refusal(target, requirements=REQUIREMENTS):
    with pytest.raises(Unavailable) as caught:
        chosen(target, requirements)
    return caught.value


@linux_only
def test_with_an_engine_only_what_is_not_native_goes_to_a_container(engine):
    assert chosen(Target(HOST)) == "native"
    assert chosen(Target(FOREIGN)) == chosen(Target(HOST, cpu="max")) == "docker"
    assert chosen(Target(HOST, via="docker")) == "docker"
    assert chosen(Target(FOREIGN, via="qemu")) == "qemu"


@linux_only
def test_with_no_engine_qemu_serves_unless_docker_is_forced():
    assert chosen(Target(FOREIGN)) == chosen(Target(HOST, cpu="max")) == "qemu"
    assert refusal(Target(FOREIGN, via="docker")).reason == "no-engine"
    assert refusal(Target(FOREIGN, via="native")).reason == "wrong-architecture"
    assert refusal(Target(HOST), replace(REQUIREMENTS, image="mine:1")).reason == "needs-engine"


@linux_only
@pytest.mark.parametrize("reason", ["no-image", "no-engine"])
def test_qemu_takes_over_from_an_engine_that_cannot_serve(engine, monkeypatch, reason):
    monkeypatch.setattr(docker, "prepare", raising(reason))
    assert chosen(Target(FOREIGN)) == "qemu"
    assert refusal(Target(FOREIGN, via="docker")).reason == reason


def test_a_failure_of_the_cell_is_not_tried_elsewhere(engine, monkeypatch):
    monkeypatch.setattr(docker, "prepare", raising("no-wheel"))
    assert refusal(Target(FOREIGN, os="linux")).reason == "no-wheel"


@linux_only
def test_off_linux_a_foreign_architecture_asks_for_an_engine(monkeypatch):
    monkeypatch.setattr(host, "IS_LINUX", False)
    cause = refusal(Target(FOREIGN))
    assert cause.reason == "no-emulator"
    assert "Docker Desktop" in cause.detail


def target_of(text):
    return runtimes.target_of(syntax.parse(text))


@pytest.fixture(params=["darwin", "win32"])
def off_linux(request, monkeypatch):
    monkeypatch.setattr(host, "sys", SimpleNamespace(platform=request.param))
    monkeypatch.setattr(host, "IS_LINUX", False)


def test_off_linux_a_linux_cell_goes_to_a_container_and_any_other_does_not(off_linux, engine):
    assert chosen(target_of("ort")) == "native"
    assert chosen(target_of("ort/linux")) == chosen(target_of("ort/cpu=max")) == "docker"
    assert chosen(target_of("ort/via=docker")) == "docker"
    assert refusal(target_of("ort/linux/via=native")).reason == "no-system"
    assert f"write linux/{FOREIGN}" in refusal(target_of(f"ort/{FOREIGN}")).detail


def test_off_linux_with_no_engine_linux_is_an_absent_system(off_linux):
    cause = refusal(target_of("ort/linux"))
    assert cause.reason == "no-system"
    assert "Docker Desktop" in cause.detail


def test_an_engine_that_fails_is_no_absent_system(off_linux, engine, monkeypatch):
    monkeypatch.setattr(docker, "prepare", raising("no-image"))
    assert refusal(target_of("ort/linux")).reason not in ABSENT_HARDWARE


@linux_only
@pytest.mark.parametrize("text", ["macos", "macos/via=docker", "windows/via=native", "windows/arm64"])
def test_no_other_system_stands_in(engine, text):
    cause = refusal(target_of(f"ort/{text}"))
    assert cause.reason == "no-system"
    assert "optional: true" in cause.detail


@pytest.mark.parametrize("arch", [HOST, FOREIGN])
@pytest.mark.parametrize("via", [None, "native", "docker", "qemu"])
def test_no_gpu_comes_before_every_other_obstacle(monkeypatch, empty_cache, arch, via):
    monkeypatch.setattr(gpu, "probe", raising("no-gpu"))
    assert refusal(Target(arch, via=via, cuda=True), replace(REQUIREMENTS, gpu=True)).reason == "no-gpu"
    assert not empty_cache.exists()


def test_an_engine_elsewhere_can_have_the_gpu_and_its_failure_is_not_excused(engine, monkeypatch):
    monkeypatch.setattr(gpu, "probe", raising("no-gpu"))
    assert chosen(Target(HOST, cuda=True, os="linux")) == "docker"
    monkeypatch.setattr(docker, "prepare", raising("no-image"))
    assert refusal(Target(HOST, cuda=True, os="linux")).reason == "no-image"
