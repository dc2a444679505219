"""A container on a Docker or Podman engine, which may be another machine's."""

from dataclasses import replace
from pathlib import Path

import msgspec

from onnx_matrix import processes
from onnx_matrix.errors import Unavailable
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
from onnx_matrix.platforms.docker.registry import DOCKER_ARCH, Image
from onnx_matrix.platforms.docker.survey import Survey, survey
from onnx_matrix.requirements import Requirements, Target

SYSTEM = "linux"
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
        return Unavailable("needs-native", f"{detail} Give the build as a wheel or an image.")
    try:
        engine = connect()
        if target.cuda:
            gpus.check(engine, target)
    except Unavailable as cause:
        return cause
    return None


def prepare(requirements: Requirements, target: Target, log: Log) -> Environment:
    engine = connect()
    base, found = (
        _own(engine, requirements, target, log)
        if requirements.image
        else _base(engine, requirements, target, log)
    )
    way, inside = found.way, found.inside
    facts = _cpu_facts(engine, found, target)
    if target.cuda:
        facts |= gpus.facts(engine, base, way, target.variables)  # before gigabytes of wheels are fetched
    image, path, packages = base, None, inside.packages
    if not requirements.image:
        site = wheels.install(requirements, _machine(requirements, target, base, found), log)
        image = images.build(engine, requirements, base, inside, site, log)
        path, packages, facts = site.path, site.packages, facts | site.facts
    launch = {
        "base_image": base.name,
        "platform": f"{target.system}/{DOCKER_ARCH[target.arch]}",
        "labelled_as": image.platform or "",
        "survey": msgspec.json.encode(found).decode(),
    }
    facts |= {"image": image.id}
    return Environment(
        requirements, target, "docker", way.python, path, packages, facts, launch, "emulator" in facts
    )


def plan_for(environment: Environment, program: Path, memory: int) -> Plan:
    launch = environment.launch
    site = archives.SITE if environment.site else None
    found = msgspec.json.decode(launch["survey"], type=Survey)
    env = QUIET_LIBRARIES | dict(environment.requirements.env)
    if environment.emulated and found.inside.glibc_minor < 35 and env.get("GLIBC_TUNABLES") == _EXECSTACK:
        # With any tunable set, these C libraries misalign the heap, and under QEMU abort now and then.
        del env["GLIBC_TUNABLES"]
    command = worker_command(environment, archives.PROGRAM, site, archives.SCRATCH)
    plan = found.way.wrap(environment.facts["image"], launch["labelled_as"] or None, command)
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
    refusal = None
    try:
        for image in registry.candidates(engine, name, target.arch, log):
            try:
                return image, survey(engine, image, target, own, log)
            except Unavailable as cause:
                if cause.reason != "wrong-architecture":
                    raise
                refusal = cause
    except Unavailable as cause:
        if refusal and cause.reason == "no-image":
            raise Unavailable(refusal.reason, f"{refusal.detail} {cause.detail}") from None
        raise
    assert refusal
    raise refusal


def _own(engine: Engine, requirements: Requirements, target: Target, log: Log) -> tuple[Image, Survey]:
    image, found = _first_that_runs(engine, requirements.image or "", target, True, log)
    if requirements.python and requirements.python != found.inside.minor:
        raise Unavailable(
            "no-python", f"{image.name} has Python {found.inside.minor}, not {requirements.python}."
        )
    return image, found


def _base(engine: Engine, requirements: Requirements, target: Target, log: Log) -> tuple[Image, Survey]:
    minor = wheels.python_for(requirements, wheels.Machine(target.arch, target.system, f"2.{_MANYLINUX[-1]}"))
    try:
        return _first_that_runs(
            engine, images.base_name(requirements, target.arch, minor), target, False, log
        )
    except Unavailable as cause:
        if cause.reason in ("no-image", "no-python", "wrong-architecture"):
            raise _unfit(cause.detail, cause.log) from None
        raise


def _unfit(why: str, log: str = "") -> Unavailable:
    """With this reason another platform is tried, which may well serve."""
    return Unavailable("no-image", f"{why} ONNX_MATRIX_BASE_IMAGE names another base image.", log)


def _machine(requirements: Requirements, target: Target, base: Image, found: Survey) -> wheels.Machine:
    minor = found.inside.minor
    usable = [number for number in _MANYLINUX if number <= found.inside.glibc_minor]
    if not usable:
        raise _unfit(f"{base.name} lacks glibc 2.17 or later, which the wheels need.")
    if requirements.python and requirements.python != minor:
        raise _unfit(f"{base.name} has Python {minor}, not {requirements.python}.")
    machine = wheels.Machine(target.arch, target.system, f"2.{usable[-1]}", minor)
    try:
        wheels.python_for(requirements, machine)
    except Unavailable as cause:
        raise _unfit(f"{base.name} has Python {minor}. {cause.detail}") from None
    return machine


def _cpu_facts(engine: Engine, found: Survey, target: Target) -> dict[str, str]:
    way = found.way
    real = processes.cpu_facts() if engine.local else found.inside.cpu
    if way.lent_qemu:
        return emulators.facts(Path(way.lent_qemu), target) | {"engine_cpu": real["cpu"]}
    if way.engine_emulator:
        return {"cpu": way.cpu or "unknown", "emulator": way.engine_emulator, "engine_cpu": real["cpu"]}
    return dict(real)
