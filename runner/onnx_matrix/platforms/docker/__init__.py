"""A container on a Docker or Podman engine, which may be another machine's."""

from dataclasses import replace
from pathlib import Path

import msgspec

from onnx_matrix import host
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import DOCKER_ARCH
from onnx_matrix.log import Log
from onnx_matrix.packages.pypi import wheels
from onnx_matrix.platforms import emulators
from onnx_matrix.platforms.base import (
    QUIET_LIBRARIES,
    Environment,
    Transport,
    unless_from_pypi,
    worker_command,
)
from onnx_matrix.platforms.docker import archives, gpus, images, registry
from onnx_matrix.platforms.docker.container import Container, Plan
from onnx_matrix.platforms.docker.engine import Engine, connect
from onnx_matrix.platforms.docker.registry import Image
from onnx_matrix.platforms.docker.survey import Survey, survey_image
from onnx_matrix.reasons import Reason
from onnx_matrix.requirements import Requirements, Target

# The worker holds each job to its limit, and says so; the container's limit is for what outruns it.
WORKER_MEMORY = 128 << 20
# The C libraries that uv can install for, as 2.N.
_MANYLINUX = (17, 28, *range(31, 40))
# What old runtimes are given for glibc 2.41 and later. Any other tunable is the cell's own.
_EXECSTACK = "glibc.rtld.execstack=2"


def obstacle(requirements: Requirements, target: Target) -> Unavailable | None:
    if refusal := unless_from_pypi(requirements):
        return refusal
    if requirements.interpreter:
        detail = f"{requirements.interpreter} is on this machine, not in a container."
        return Unavailable(Reason.NEEDS_NATIVE, f"{detail} Give the build as a wheel or an image.")
    try:
        engine = connect()
        if target.cuda:
            gpus.check(engine, target)
    except Unavailable as cause:
        return cause
    return None


def prepare(requirements: Requirements, target: Target, log: Log) -> Environment:
    engine = connect()
    if requirements.image:
        base, surveyed = _users_image(engine, requirements, target, log)
    else:
        base, surveyed = _base_image(engine, requirements, target, log)
    launcher = surveyed.launcher
    facts = _cpu_facts(engine, surveyed, target)
    if target.cuda:
        facts |= gpus.facts(
            engine, base, launcher, target.variables
        )  # before gigabytes of wheels are fetched
    if requirements.image:
        image = base
        site_path = None
        packages = surveyed.inside.packages
    else:
        site = wheels.install(requirements, _machine(requirements, target, base, surveyed), log)
        image = images.build(engine, requirements, base, surveyed.inside, site, log)
        site_path = site.path
        packages = site.packages
        facts |= site.facts
    launch = {
        "base_image": base.name,
        "platform": f"{target.system}/{DOCKER_ARCH[target.arch]}",
        "labelled_as": image.platform or "",
        "survey": msgspec.json.encode(surveyed).decode(),
    }
    facts |= {"image": image.id}
    return Environment(
        requirements,
        target,
        "docker",
        launcher.python,
        site_path,
        packages,
        facts,
        launch,
        emulated="emulator" in facts,
    )


def plan_for(environment: Environment, program: Path, memory: int) -> Plan:
    launch = environment.launch
    site = archives.SITE if environment.site else None
    surveyed = msgspec.json.decode(launch["survey"], type=Survey)
    env = QUIET_LIBRARIES | dict(environment.requirements.env)
    if environment.emulated and surveyed.inside.glibc_minor < 35 and env.get("GLIBC_TUNABLES") == _EXECSTACK:
        # With any tunable set, these C libraries misalign the heap, and under QEMU abort now and then.
        del env["GLIBC_TUNABLES"]
    command = worker_command(environment, archives.PROGRAM, site, archives.SCRATCH)
    plan = surveyed.launcher.wrap(environment.facts["image"], launch["labelled_as"] or None, command)
    return replace(
        plan,
        env={**env, **plan.env},
        files={**plan.files, archives.PROGRAM: program},
        memory=memory + WORKER_MEMORY,
        gpu=environment.target.cuda,
    )


def start(environment: Environment, program: Path, memory: int) -> Transport:
    return Container(connect(), plan_for(environment, program, memory)).start()


def _first_that_runs(engine: Engine, name: str, target: Target, own: bool, log: Log) -> tuple[Image, Survey]:
    """Find an image of that name whose Python runs on the target's architecture."""
    refusal = None
    try:
        for image in registry.candidates(engine, name, target.arch, log):
            try:
                return image, survey_image(engine, image, target, own, log)
            except Unavailable as cause:
                if cause.reason != Reason.WRONG_ARCHITECTURE:
                    raise
                refusal = cause
    except Unavailable as cause:
        if refusal and cause.reason == Reason.NO_IMAGE:
            raise Unavailable(refusal.reason, f"{refusal.detail} {cause.detail}") from None
        raise
    assert refusal
    raise refusal


def _users_image(
    engine: Engine, requirements: Requirements, target: Target, log: Log
) -> tuple[Image, Survey]:
    image, surveyed = _first_that_runs(engine, requirements.image or "", target, True, log)
    if requirements.python and requirements.python != surveyed.inside.minor:
        raise Unavailable(
            Reason.NO_PYTHON, f"{image.name} has Python {surveyed.inside.minor}, not {requirements.python}."
        )
    return image, surveyed


def _base_image(engine: Engine, requirements: Requirements, target: Target, log: Log) -> tuple[Image, Survey]:
    minor = wheels.python_for(requirements, wheels.Machine(target.arch, target.system, f"2.{_MANYLINUX[-1]}"))
    name = images.base_name(requirements, target.arch, minor)
    try:
        return _first_that_runs(engine, name, target, False, log)
    except Unavailable as cause:
        if cause.reason in (Reason.NO_IMAGE, Reason.NO_PYTHON, Reason.WRONG_ARCHITECTURE):
            raise _unsuitable_base(cause.detail, cause.log) from None
        raise


def _unsuitable_base(why: str, log: str = "") -> Unavailable:
    """Return the failure for a base image that does not suit. With its reason, another platform is tried."""
    return Unavailable(Reason.NO_IMAGE, f"{why} ONNX_MATRIX_BASE_IMAGE names another base image.", log)


def _machine(requirements: Requirements, target: Target, base: Image, surveyed: Survey) -> wheels.Machine:
    minor = surveyed.inside.minor
    usable = [number for number in _MANYLINUX if number <= surveyed.inside.glibc_minor]
    if not usable:
        raise _unsuitable_base(f"{base.name} lacks glibc 2.17 or later, which the wheels need.")
    if requirements.python and requirements.python != minor:
        raise _unsuitable_base(f"{base.name} has Python {minor}, not {requirements.python}.")
    machine = wheels.Machine(target.arch, target.system, f"2.{usable[-1]}", minor)
    try:
        wheels.python_for(requirements, machine)
    except Unavailable as cause:
        raise _unsuitable_base(f"{base.name} has Python {minor}. {cause.detail}") from None
    return machine


def _cpu_facts(engine: Engine, surveyed: Survey, target: Target) -> dict[str, str]:
    launcher = surveyed.launcher
    real = host.cpu_facts() if engine.local else surveyed.inside.cpu
    if launcher.lent_qemu:
        return emulators.facts(Path(launcher.lent_qemu), target) | {"engine_cpu": real["cpu"]}
    if launcher.engine_emulator:
        return {
            "cpu": launcher.cpu or "unknown",
            "emulator": launcher.engine_emulator,
            "engine_cpu": real["cpu"],
        }
    return dict(real)
