"""ONNX Runtime."""

import textwrap
from dataclasses import replace

from onnx_matrix.cell import Cell
from onnx_matrix.requirements import Requirements
from onnx_matrix.runtimes.base import BugFacts, Option, Runtime, release_numbers

LEVELS = {
    "disable": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "layout": "ORT_ENABLE_LAYOUT",
    "all": "ORT_ENABLE_ALL",
}
# For each option of a session: its attribute in `SessionOptions`, and the code for each value.
_SWITCH = {"on": "True", "off": "False"}
_MODES = {"sequential": "ort.ExecutionMode.ORT_SEQUENTIAL", "parallel": "ort.ExecutionMode.ORT_PARALLEL"}
_SESSION_OPTIONS = {
    "mem_pattern": ("enable_mem_pattern", _SWITCH),
    "arena": ("enable_cpu_mem_arena", _SWITCH),
    "execution_mode": ("execution_mode", _MODES),
}
PROVIDERS = {
    "cuda": ["CUDAExecutionProvider"],
    "tensorrt": ["TensorrtExecutionProvider", "CUDAExecutionProvider"],
}
# By default a fused MatMulNBits rounds its operand to int8, and uint8 x int8 saturates without VNNI.
EXACT_OPTIONS = (
    ("config.session.qdq_matmulnbits_accuracy_level", "1"),
    ("config.session.x64quantprecision", "1"),
)

_CUDA_PARTS = ("cuda-runtime", "cuda-nvrtc", "cublas", "cufft", "curand")
# What onnxruntime-gpu is linked against, from each of these releases on. Its own extras for them
# begin in 1.21, and those of 1.27 name packages that do not exist.
_CUDA_LIBRARIES = {
    (1, 27): (
        "nvidia-cuda-runtime==13.*",
        "nvidia-cuda-nvrtc==13.*",
        "nvidia-cublas==13.*",
        "nvidia-cufft==12.*",
        "nvidia-curand==10.*",
        "nvidia-cudnn-cu13==9.*",
    ),
    (1, 19): (*(f"nvidia-{part}-cu12" for part in _CUDA_PARTS), "nvidia-cudnn-cu12==9.*"),
    (0,): (*(f"nvidia-{part}-cu11" for part in _CUDA_PARTS), "nvidia-cudnn-cu11==8.*"),
}
# Earlier releases need TensorRT 8, whose libraries are not on the index: the machine must have them.
_TENSORRT_10 = {(1, 27): "tensorrt-cu13-libs", (1, 19): "tensorrt-cu12-libs", (1, 18): "tensorrt-cu11-libs"}

_LOAD_LIBRARIES = """\
import ctypes, glob, sys

# NVIDIA's wheels lie where the loader does not look. Each pass loads those whose needs are met.
patterns = ('nvidia/*/lib/lib*.so.*', 'tensorrt_libs/lib*.so.*')
files = [file for folder in sys.path for pattern in patterns for file in glob.glob(f'{folder}/{pattern}')]
for file in [file for file in files if not any(word in file for word in ('nvblas', 'resource', '.alt.'))] * 3:
    try:
        ctypes.CDLL(file)
    except OSError:
        pass
"""


def _package(cell: Cell) -> str:
    return "onnxruntime-gpu" if cell.cuda else "onnxruntime"


def _requirements(cell: Cell) -> Requirements:
    release = release_numbers(cell)
    env = [("ORT_DISABLE_TELEMETRY", "1")]
    if release < (1, 17) or cell.option("provider") == "tensorrt":
        # These wheels, and TensorRT's up to 10.8, ask for an executable stack. glibc refuses from 2.41 on.
        env.append(("GLIBC_TUNABLES", "glibc.rtld.execstack=2"))
    # Before 1.19 the wheels are built for numpy 1, do not say so, and crash with numpy 2.
    also = ("numpy<2",) if release < (1, 19) else ()
    requirements = Requirements("ort", _package(cell), cell.version, also=also, env=tuple(env))
    if cell.cuda:
        return _with_cuda(requirements, release, cell.option("provider"))
    return requirements


def _with_cuda(requirements: Requirements, release: tuple[int, ...], provider: str | None) -> Requirements:
    libraries = next(names for first, names in _CUDA_LIBRARIES.items() if release >= first)
    requirements = replace(requirements, also=(*requirements.also, *libraries), recipe="cuda")
    tensorrt = next((name for first, name in _TENSORRT_10.items() if release >= first), None)
    if provider != "tensorrt" or tensorrt is None:
        return requirements
    # On PyPI it is a source package, which fetches the wheel from NVIDIA's own index.
    return replace(
        requirements, also=(*requirements.also, f"{tensorrt}==10.*"), sdists=(tensorrt,), recipe="tensorrt"
    )


def _level_code(level: str) -> str:
    return (
        "options = ort.SessionOptions()\n"
        f"options.graph_optimization_level = ort.GraphOptimizationLevel.{LEVELS[level]}\n"
        "session = ort.InferenceSession(model_path, options)"
    )


def _option_line(key: str, value: str) -> str:
    if key == "threads":
        return f"options.intra_op_num_threads = {value}"
    attribute, code_by_value = _SESSION_OPTIONS[key]
    return f"options.{attribute} = {code_by_value[value]}"


def _option_code(key: str, value: str) -> str:
    return (
        "options = ort.SessionOptions()\n"
        f"{_option_line(key, value)}\n"
        "session = ort.InferenceSession(model_path, options)"
    )


def _session_lines(cell: Cell) -> list[str]:
    """Return the lines that set the cell's threads, its other session options and its config entries."""
    lines = [_option_line("threads", cell.option("threads") or "1")]
    for key, value in cell.options:
        if key in _SESSION_OPTIONS:
            lines.append(_option_line(key, value))
    for key, value in cell.config_entries().items():
        lines.append(f"options.add_session_config_entry({key!r}, {value!r})")
    return lines


def _disabling(names: list[str]) -> str:
    return f"session = ort.InferenceSession(model_path, disabled_optimizers={names!r})"


def _cuda_lines(cell: Cell) -> list[str]:
    if not cell.cuda:
        return []
    lines = []
    if cell.option("tf32") != "on":
        lines.append("os.environ['NVIDIA_TF32_OVERRIDE'] = '0'")
    if _preloads(cell):
        lines += ["import onnxruntime", "onnxruntime.preload_dlls(directory='')"]
    else:
        lines += _LOAD_LIBRARIES.splitlines()
    return lines


def _preloads(cell: Cell) -> bool:
    """Whether the release finds NVIDIA's wheels itself. 1.27 looks for CUDA 13 in the folders of 12."""
    release = release_numbers(cell)[:2]
    if cell.build or cell.option("provider") == "tensorrt":
        return False
    return release >= (1, 21) and release != (1, 27)


def _script(cell: Cell) -> str:
    level = cell.option("opt") or "all"
    providers = PROVIDERS[cell.option("provider") or "cuda"] if cell.cuda else ["CPUExecutionProvider"]
    arguments = f"providers={providers!r}"
    if disabled := cell.option("disable"):
        arguments += f", disabled_optimizers={disabled.split('+')!r}"
    lines = [
        "os.environ['ORT_DISABLE_TELEMETRY'] = '1'",
        *_cuda_lines(cell),
        "import onnxruntime as ort",
        "",
        "print('onnxruntime', ort.__version__)",
        "options = ort.SessionOptions()",
        f"options.graph_optimization_level = ort.GraphOptimizationLevel.{LEVELS.get(level, LEVELS['all'])}",
        *_session_lines(cell),
    ]
    if level == "offline":
        lines += [
            "import tempfile",
            "options.optimized_model_filepath = os.path.join(tempfile.mkdtemp(), 'optimised.onnx')",
            f"ort.InferenceSession(model_path, options, {arguments})",
            "model_path, options.optimized_model_filepath = options.optimized_model_filepath, ''",
            "options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL",
        ]
    lines.append(f"session = ort.InferenceSession(model_path, options, {arguments})")
    if cell.cuda:
        lines += [
            "session.disable_fallback()",
            f"if session.get_providers()[0] != {providers[0]!r}:",
            "    raise SystemExit(f'ONNX Runtime fell back to {session.get_providers()[0]}.')",
        ]
    lines += [
        "names = [output.name for output in session.get_outputs()]",
        "return lambda feeds: dict(zip(names, session.run(None, feeds)))",
    ]
    body = "\n".join(["import os", "", *lines])
    return f"def open_model(model_path):\n{textwrap.indent(body, '    ')}\n"


def _issue(facts: BugFacts) -> list[tuple[str, str]]:
    system, _, release = facts.ran.get("system", "").partition(" ")
    provider = facts.ran.get("provider", "").removesuffix("ExecutionProvider")
    libraries = [package for package in facts.packages if package.startswith(("nvidia-", "tensorrt"))]
    return [
        ("Describe the issue", f"{facts.description}\n\n{facts.latest} {facts.others}"),
        ("To reproduce", facts.steps),
        ("Platform", {"Darwin": "Mac"}.get(system, system)),
        ("OS Version", release),
        ("ONNX Runtime Installation", "Built from Source" if facts.cell.build else "Released Package"),
        ("ONNX Runtime Version or Commit ID", facts.ran.get("version", facts.cell.version)),
        ("ONNX Runtime API", "Python"),
        ("Architecture", "ARM64" if facts.cell.real_arch == "arm64" else "X64"),
        ("Execution Provider", provider if facts.cell.cuda else "Default CPU"),
        ("Execution Provider Library Version", ", ".join(libraries) or "Not applicable"),
    ]


def _performance_issue(facts: BugFacts) -> list[tuple[str, str]]:
    description, steps, *system = _issue(facts)
    return [
        description,
        steps,
        ("Urgency", "Not stated"),
        *system,
        ("Model File", "The attached model.onnx"),
        ("Is this a quantized model?", "Yes" if facts.is_quantised else "No"),
    ]


RUNTIME = Runtime(
    name="ort",
    title="ONNX Runtime",
    aliases=("onnxruntime",),
    package=_package,
    requirements=_requirements,
    oldest="1.12.1",
    repository="https://github.com/microsoft/onnxruntime",
    tag=lambda version: f"v{version}",
    script=_script,
    issue=_issue,
    performance_issue=_performance_issue,
    stamp_refusal=r"Unsupported model IR version: \d+, max supported IR version: (?P<newest>\d+)",
    options=(
        Option(
            "opt",
            "The optimisation level. `offline` saves the optimised graph and runs that.",
            choices=(*LEVELS, "offline"),
            default="all",
        ),
        Option(
            "disable",
            "Optimizers to switch off, joined by `+`.",
            pattern=r"\w+(\+\w+)*",
            example="Pad_Fusion",
        ),
        Option(
            "mem_pattern",
            "Plan the memory of later runs from the first, as `enable_mem_pattern` does.",
            choices=tuple(_SWITCH),
            default="on",
        ),
        Option("arena", "Take CPU memory from an arena.", choices=tuple(_SWITCH), default="on"),
        Option(
            "execution_mode",
            "Run one operator at a time, or independent ones in parallel.",
            choices=tuple(_MODES),
            default="sequential",
        ),
        Option("provider", "The provider of a cuda cell; `cuda` unless set.", choices=tuple(PROVIDERS)),
        Option(
            "tf32", "Let a cuda cell round float32 products to TF32; off unless set.", choices=("on", "off")
        ),
    ),
    devices=("cpu", "cuda"),
    levels=tuple(LEVELS),
    saves_optimised=True,
    disabling=_disabling,
    level_code=_level_code,
    option_code=_option_code,
    takes_config=True,
    exact_options=EXACT_OPTIONS,
    reads_ort_files=True,
)
