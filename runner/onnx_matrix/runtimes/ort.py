"""ONNX Runtime."""

from onnx_matrix.cell import Cell
from onnx_matrix.needs import Needs
from onnx_matrix.runtimes.base import BugFacts, Option, Runtime, release_numbers

LEVELS = {
    "disable": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "layout": "ORT_ENABLE_LAYOUT",
    "all": "ORT_ENABLE_ALL",
}


def _package(cell: Cell) -> str:
    return "onnxruntime"


def _needs(cell: Cell) -> Needs:
    release = release_numbers(cell)
    env = [("ORT_DISABLE_TELEMETRY", "1")]
    if release < (1, 17):
        # These wheels ask for an executable stack, which glibc refuses from 2.41 on.
        env.append(("GLIBC_TUNABLES", "glibc.rtld.execstack=2"))
    # Before 1.19 the wheels are built for numpy 1, do not say so, and crash with numpy 2.
    also = ("numpy<2",) if release < (1, 19) else ()
    return Needs("ort", _package(cell), cell.version, also=also, env=tuple(env))


def _level_code(level: str) -> str:
    return (
        "options = ort.SessionOptions()\n"
        f"options.graph_optimization_level = ort.GraphOptimizationLevel.{LEVELS[level]}\n"
        "session = ort.InferenceSession(model_path, options)"
    )


def _disabling(names: list[str]) -> str:
    return f"session = ort.InferenceSession(model_path, disabled_optimizers={names!r})"


def _script(cell: Cell) -> str:
    level = cell.option("opt") or "all"
    arguments = "providers=['CPUExecutionProvider']"
    if disabled := cell.option("disable"):
        arguments += f", disabled_optimizers={disabled.split('+')!r}"
    lines = [
        "os.environ['ORT_DISABLE_TELEMETRY'] = '1'",
        "import onnxruntime as ort",
        "",
        "print('onnxruntime', ort.__version__)",
        "options = ort.SessionOptions()",
        f"options.graph_optimization_level = ort.GraphOptimizationLevel.{LEVELS.get(level, LEVELS['all'])}",
        f"options.intra_op_num_threads = {cell.option('threads') or 1}",
    ]
    if level == "offline":
        lines += [
            "import tempfile",
            "options.optimized_model_filepath = os.path.join(tempfile.mkdtemp(), 'optimised.onnx')",
            f"ort.InferenceSession(model_path, options, {arguments})",
            "model_path, options.optimized_model_filepath = options.optimized_model_filepath, ''",
            "options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL",
        ]
    lines += [
        f"session = ort.InferenceSession(model_path, options, {arguments})",
        "return dict(zip([output.name for output in session.get_outputs()], session.run(None, feeds)))",
    ]
    return "def run(model_path, feeds):\n    import os\n\n" + "".join(
        f"    {line}\n" if line else "\n" for line in lines
    )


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


RUNTIME = Runtime(
    name="ort",
    title="ONNX Runtime",
    aliases=("onnxruntime",),
    package=_package,
    needs=_needs,
    oldest="1.12.1",
    repository="https://github.com/microsoft/onnxruntime",
    tag=lambda version: f"v{version}",
    script=_script,
    issue=_issue,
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
    ),
    levels=tuple(LEVELS),
    disabling=_disabling,
    level_code=_level_code,
)
