"""What the host knows of each runtime. A new one is a module here and a line in `RUNTIMES`."""

from dataclasses import replace

from onnx_matrix import packages
from onnx_matrix.cell import CONFIG_PREFIX, DEFAULT_ARM_CPU, PLATFORM_OPTIONS, VARIABLE_PREFIX, Cell
from onnx_matrix.host import host_arch, host_system
from onnx_matrix.requirements import Requirements, Target
from onnx_matrix.runtimes import openvino, ort, ort_web, reference, tensorrt, tvm
from onnx_matrix.runtimes.base import BugFacts, Option, Runtime

__all__ = ["COMMON_OPTIONS", "RUNTIMES", "BugFacts", "Option", "Runtime"]

RUNTIMES: dict[str, Runtime] = {
    runtime.name: runtime
    for runtime in (
        ort.RUNTIME,
        ort_web.RUNTIME,
        tensorrt.RUNTIME,
        tvm.RUNTIME,
        openvino.RUNTIME,
        reference.RUNTIME,
    )
}

COMMON_OPTIONS = (
    Option("cpu", "A QEMU CPU model to emulate.", example="cortex-a72"),
    Option("via", "How to run the cell.", choices=("native", "qemu", "docker", "wine")),
    Option("python", "The Python version.", pattern=r"3\.\d{1,2}", example="3.11"),
    Option(
        "threads",
        "Threads for each operator: 1 unless set, and 0 for the runtime's own choice.",
        pattern=r"0|[1-9]\d{0,3}",
        example="4",
        default="1",
    ),
)


def runtime_names() -> dict[str, str]:
    """Every accepted spelling, with the short name that it stands for."""
    return {word: runtime.name for runtime in RUNTIMES.values() for word in (runtime.name, *runtime.aliases)}


def source_of(cell: Cell) -> packages.PackageSource:
    return packages.source_named(RUNTIMES[cell.runtime].source)


def install_line(cell: Cell) -> str:
    """Return what a user types to install the cell's release."""
    return source_of(cell).install_line(RUNTIMES[cell.runtime].package(cell), cell.version)


def listed_packages(cell: Cell) -> tuple[str, ...]:
    """The packages whose releases, taken together, are the versions of the cell's runtime."""
    runtime = RUNTIMES[cell.runtime]
    return runtime.listed(cell) if runtime.listed else (runtime.package(cell),)


def options_of(runtime: str) -> dict[str, Option]:
    return {option.name: option for option in (*COMMON_OPTIONS, *RUNTIMES[runtime].options)}


def resolved_options(cell: Cell) -> dict[str, str]:
    """The cell's options with the defaults filled in."""
    defaults = {name: option.default for name, option in options_of(cell.runtime).items() if option.default}
    if cell.real_arch == "arm64" and host_arch() != "arm64":
        defaults["cpu"] = DEFAULT_ARM_CPU
    return defaults | dict(cell.options)


def job_options(cell: Cell) -> dict[str, str]:
    """The options that the adapter sees."""
    options = {
        key: value
        for key, value in resolved_options(cell).items()
        if key not in PLATFORM_OPTIONS and not key.startswith(VARIABLE_PREFIX)
    }
    for key, value in cell.config_entries().items():
        options[CONFIG_PREFIX + key] = value
    return options


def same_cell(one: Cell, other: Cell) -> bool:
    """Whether two spellings, such as `ort@1.20.1` and `ort@1.20.1/x86_64/opt=all`, run the same thing."""
    return _identity(one) == _identity(other) and resolved_options(one) == resolved_options(other)


def _identity(cell: Cell) -> tuple[object, ...]:
    return cell.runtime, cell.version, cell.build, cell.real_os, cell.real_arch, cell.cuda, cell.webgpu


def requirements_of(cell: Cell) -> Requirements:
    """Return the runtime's own requirements, with its source and the cell's Python, device and build."""
    runtime = RUNTIMES[cell.runtime]
    requirements = replace(
        runtime.requirements(cell), source=runtime.source, python=cell.option("python"), gpu=cell.cuda
    )
    build = cell.build
    if build is None:
        return requirements
    return replace(
        requirements,
        version=build.version,
        dated=False,
        wheel=build.wheel,
        index=build.index,
        interpreter=build.python,
        image=build.image,
    )


def target_of(cell: Cell) -> Target:
    variables = tuple(cell.variables().items())
    system = None if cell.real_os == host_system() else cell.real_os
    return Target(cell.real_arch, cell.option("cpu"), cell.option("via"), cell.cuda, variables, system)
