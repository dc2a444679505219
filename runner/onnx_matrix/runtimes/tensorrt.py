"""NVIDIA TensorRT."""

from onnx_matrix.cell import Cell
from onnx_matrix.requirements import Requirements
from onnx_matrix.runtimes.base import BugFacts, Option, Runtime, release_numbers, stated_version
from onnx_matrix.runtimes.tensorrt_script import script

LEVELS = ("0", "1", "2", "3", "4", "5")
NVIDIA_INDEX = "https://pypi.nvidia.com"
# From this release on, only the packages for CUDA 13 have wheels for arm64.
_ARM_NEEDS_CUDA_13 = (10, 13, 2)


def _toolkit(cell: Cell) -> int:
    return int(cell.option("toolkit") or 12)


def _family(cell: Cell) -> str:
    """Return the start of the names of the release's `-bindings` and `-libs` packages.

    Those are installed, since plain `tensorrt` moves between CUDA versions and runs pip as it installs.
    """
    return "tensorrt" if release_numbers(cell) < (10,) else f"tensorrt-cu{_toolkit(cell)}"


def _package(cell: Cell) -> str:
    return f"{_family(cell)}-bindings"


def _all_packages(cell: Cell) -> tuple[str, ...]:
    current = f"tensorrt-cu{_toolkit(cell)}-bindings"
    return ("tensorrt-bindings", current) if _toolkit(cell) == 12 else (current,)


def _env(cell: Cell) -> tuple[tuple[str, str], ...]:
    # Up to 10.8 the builder's library asks for an executable stack, which glibc refuses from 2.41 on.
    if stated_version(cell) and release_numbers(cell) >= (10, 9):
        return ()
    return (("GLIBC_TUNABLES", "glibc.rtld.execstack=2"),)


def _no_wheel_remedy(cell: Cell) -> str:
    if cell.real_arch == "arm64" and _toolkit(cell) == 12 and release_numbers(cell) >= _ARM_NEEDS_CUDA_13:
        return "From 10.13.2 on, only the packages for CUDA 13 have one: add /toolkit=13 to the cell."
    return ""


def _requirements(cell: Cell) -> Requirements:
    is_8 = release_numbers(cell) < (9,)
    toolkit = 12 if is_8 else _toolkit(cell)
    also = ["numpy<2" if is_8 else "numpy", f"cuda-bindings>={toolkit},<{toolkit + 1}"]
    if is_8:
        # 8.6 links to cuDNN 8 and asks for any. Its repro script reads the declared types with onnx.
        also += ["nvidia-cudnn-cu12<9", "onnx"]
    libraries = f"{_family(cell)}-libs"
    version = stated_version(cell)
    wheel = cell.build.wheel if cell.build else None
    # The wheel in NVIDIA's tar and Debian packages uses the libraries that came with it.
    if not wheel or "_bindings-" in wheel:
        also.append(f"{libraries}=={version}" if version else libraries)
    without: tuple[str, ...] = ()
    if toolkit == 13 and release_numbers(cell)[:2] == (10, 13):
        # Its libraries ask for a name that NVIDIA has withdrawn (NVIDIA/TensorRT issue 4614).
        without = ("nvidia-cuda-runtime-cu13",)
        also.append("nvidia-cuda-runtime==13.*")
    return Requirements(
        "tensorrt",
        _package(cell),
        cell.version,
        also=tuple(also),
        parts=(libraries,),
        no_wheel_remedy=_no_wheel_remedy(cell),
        # cuda-bindings is younger than most releases.
        dated=False,
        without=without,
        # PyPI has a stub that fetches the libraries from NVIDIA's index, and for 8.6 it has nothing.
        sdists=() if is_8 or cell.build else (libraries,),
        extra_index=NVIDIA_INDEX if is_8 else None,
        env=_env(cell),
        recipe="tensorrt",
    )


def _issue(facts: BugFacts) -> list[tuple[str, str]]:
    ran = facts.ran
    cudnn = [package.partition("==")[2] for package in facts.packages if package.startswith("nvidia-cudnn")]
    environment = {
        "TensorRT Version": ran.get("version", facts.cell.version),
        "NVIDIA GPU": ran.get("gpu"),
        "NVIDIA Driver Version": ran.get("driver"),
        "CUDA Version": ran.get("cuda"),
        "CUDNN Version": ", ".join(cudnn) or "None installed",
        "Operating System": ran.get("system"),
        "Python Version": ran.get("python"),
        "Baremetal or Container": "Container" if ran.get("via") == "docker" else "Baremetal",
    }
    steps = {
        "Commands or scripts": f"\n\n{facts.steps}",
        "Have you tried the latest release?": f" {facts.latest}",
        "Can this model run on other frameworks?": f" {facts.others}",
    }
    return [
        ("Description", f"{facts.description}\n\n{facts.expected} {facts.actual}"),
        (
            "Environment",
            "\n".join(f"- **{key}**: {text or 'Not recorded'}" for key, text in environment.items()),
        ),
        ("Relevant Files", "**Model link**: the attached model.onnx"),
        ("Steps To Reproduce", "\n\n".join(f"**{key}**:{text}" for key, text in steps.items())),
    ]


RUNTIME = Runtime(
    name="tensorrt",
    title="TensorRT",
    aliases=("trt",),
    package=_package,
    listed=_all_packages,
    requirements=_requirements,
    oldest="8.6.1",
    repository="https://github.com/NVIDIA/TensorRT",
    # The tags have two numbers or three, by no rule; each minor release has a branch.
    tag=lambda version: "release/" + ".".join(version.split(".")[:2]),
    script=script,
    has_only_32_bits=lambda cell: release_numbers(cell) < (9,),
    issue=_issue,
    compiles_in_first_run=True,
    devices=("cuda",),
    options=(
        Option("opt", "The builder's optimisation level.", choices=LEVELS, default="3"),
        Option(
            "precision",
            "The lowest precision that the builder may choose. 11 has neither `fp16` nor `bf16`.",
            choices=("fp32", "tf32", "fp16", "bf16"),
            default="fp32",
        ),
        Option("workspace", "The builder's workspace limit in MiB.", pattern=r"[1-9]\d{0,6}", example="2048"),
        Option("toolkit", "The CUDA major version of the packages.", choices=("12", "13"), default="12"),
    ),
    levels=LEVELS,
    level_code=lambda level: f"config.builder_optimization_level = {level}",
)
