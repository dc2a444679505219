import sys
from dataclasses import replace

import pytest

from onnx_matrix import platforms, processes
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import host_arch
from onnx_matrix.packages import debian
from onnx_matrix.platforms import docker, emulators, gpu, native, qemu
from onnx_matrix.requirements import Requirements, Target
from onnx_matrix.worker.isolation import emulator_failure

NEEDS = Requirements("ort", "onnxruntime", "1.20.1")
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


def chosen(target, requirements=NEEDS):
    return platforms.prepare(requirements, target, print).via


def refusal(target, requirements=NEEDS):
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
    assert refusal(Target(HOST), replace(NEEDS, image="mine:1")).reason == "needs-engine"


@linux_only
@pytest.mark.parametrize("reason", ["no-image", "no-engine"])
def test_qemu_takes_over_from_an_engine_that_cannot_serve(engine, monkeypatch, reason):
    monkeypatch.setattr(docker, "prepare", raising(reason))
    assert chosen(Target(FOREIGN)) == "qemu"
    assert refusal(Target(FOREIGN, via="docker")).reason == reason


def test_a_failure_of_the_cell_is_not_tried_elsewhere(engine, monkeypatch):
    monkeypatch.setattr(docker, "prepare", raising("no-wheel"))
    assert refusal(Target(FOREIGN)).reason == "no-wheel"


def test_off_linux_a_foreign_architecture_asks_for_an_engine(monkeypatch):
    monkeypatch.setattr(processes, "IS_LINUX", False)
    cause = refusal(Target(FOREIGN))
    assert cause.reason == "no-emulator"
    assert "Docker Desktop" in cause.detail


@pytest.mark.parametrize("arch", [HOST, FOREIGN])
@pytest.mark.parametrize("via", [None, "native", "docker", "qemu"])
def test_no_gpu_comes_before_every_other_obstacle(monkeypatch, empty_cache, arch, via):
    monkeypatch.setattr(gpu, "probe", raising("no-gpu"))
    assert refusal(Target(arch, via=via, cuda=True), replace(NEEDS, gpu=True)).reason == "no-gpu"
    assert not empty_cache.exists()


def test_an_engine_elsewhere_can_have_the_gpu_and_its_failure_is_not_excused(engine, monkeypatch):
    monkeypatch.setattr(gpu, "probe", raising("no-gpu"))
    assert chosen(Target(HOST, cuda=True)) == "docker"
    monkeypatch.setattr(docker, "prepare", raising("no-image"))
    assert refusal(Target(HOST, cuda=True)).reason == "no-image"


def on_path(folder, monkeypatch, name, version):
    program = folder / name
    program.write_text(f"#!/bin/sh\necho '{name} version {version} (Some 1:{version}+dfsg)'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return program


@linux_only
@pytest.mark.parametrize(("version", "serves"), [("7.2.22", False), ("8.2.2", True), ("10.0.2", True)])
def test_an_arm64_qemu_on_path_is_used_only_if_it_is_new_enough(tmp_path, monkeypatch, version, serves):
    program = on_path(tmp_path, monkeypatch, "qemu-aarch64", version)
    assert emulators.at_hand("arm64") == (program if serves else None)


@linux_only
def test_offline_an_old_qemu_serves_unless_it_would_silently_lack_avx(tmp_path, monkeypatch):
    monkeypatch.setattr(emulators, "_sources", lambda arch, static: [raising("install-failed")])
    program = on_path(tmp_path, monkeypatch, "qemu-aarch64", "6.2.0")
    assert emulators.emulator("arm64", print) == program
    on_path(tmp_path, monkeypatch, "qemu-x86_64", "6.2.0")
    with pytest.raises(Unavailable, match="qemu-user"):
        emulators.emulator("x86_64", print)


@pytest.mark.parametrize(
    ("code", "log", "emulators_fault"),
    [
        (-11, "qemu: uncaught target signal 11 (Segmentation fault) - core dumped\n", False),
        (-6, "qemu-x86_64: warning: TCG doesn't support requested feature\nfree(): invalid size\n", False),
        (-4, "", True),
        (-11, "qemu-aarch64: QEMU internal SIGSEGV {code=MAPERR, addr=0x20}\n", True),
        (-6, "Bail out! ERROR:../accel/tcg/cpu-exec.c:532:cpu_exec_longjmp_cleanup: assertion\n", True),
        (-6, "qemu: unhandled CPU exception 0x10004 - aborting\n", True),
    ],
)
def test_a_death_under_emulation_is_laid_to_the_right_party(code, log, emulators_fault):
    ending = emulator_failure(code, log)
    assert (ending and ending["state"]) == ("unavailable" if emulators_fault else None)
