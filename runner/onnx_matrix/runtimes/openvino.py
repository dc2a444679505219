"""OpenVINO, on the CPU."""

from onnx_matrix.cell import Cell
from onnx_matrix.requirements import Requirements
from onnx_matrix.runtimes.base import BugFacts, Option, Runtime

# Importing OpenVINO sends an event unless one of these is set; older telemetry knows only CI.
_NO_TELEMETRY = (("CI", "true"), ("OPENVINO_TELEMETRY_OPTOUT", "1"))
_HINTS = {"fp32": "f32", "fp16": "f16", "bf16": "bf16"}

_SCRIPT = """\
def open_model(model_path):
    import sys

    sys.modules["openvino_telemetry"] = None  # or the import sends usage data
    try:
        from openvino import Core, get_version
    except ImportError:  # 2023.0
        from openvino.runtime import Core, get_version

    print("openvino", get_version())
    config = {config!r}
    core = Core()
    compiled = core.compile_model(core.read_model(str(model_path)), "CPU", config)
    request = compiled.create_infer_request()
    ports = {{name: port for port in compiled.inputs for name in port.get_names()}}

    def run(feeds):
        inputs = {{ports[name]: array for name, array in feeds.items() if name in ports}}
        request.start_async(inputs)  # on one thread, infer() can swallow an error
        request.wait()
        results = request.results
        # A tensor can have several names.
        return {{name: results[port] for port in compiled.outputs for name in port.get_names()}}

    return run
"""


def _requirements(cell: Cell) -> Requirements:
    return Requirements(
        "openvino", "openvino", cell.version, without=("openvino-telemetry",), env=_NO_TELEMETRY
    )


def _script(cell: Cell) -> str:
    config = {"INFERENCE_NUM_THREADS": cell.option("threads") or "1"}
    if hint := _HINTS.get(cell.option("precision") or "fp32"):
        config |= {"INFERENCE_PRECISION_HINT": hint, "EXECUTION_MODE_HINT": "ACCURACY"}
    return _SCRIPT.format(config=config)


def _option_code(key: str, value: str) -> str:
    return f'compiled = core.compile_model(model, "CPU", {{"INFERENCE_NUM_THREADS": "{value}"}})'


def _issue(facts: BugFacts) -> list[tuple[str, str]]:
    ran = facts.ran
    hardware = [ran[key] for key in ("cpu", "machine") if ran.get(key)]
    device = ", ".join(["CPU", *hardware])
    return [
        ("OpenVINO Version", ran.get("version", facts.cell.version)),
        ("Operating System", ran.get("system", "")),
        (
            "Device used for inference",
            f"{device}; inference precision {ran.get('precision', 'not recorded')}",
        ),
        ("Framework", "ONNX"),
        ("Model used", "The attached model.onnx"),
        ("Issue description", f"{facts.description}\n\n{facts.expected} {facts.latest} {facts.others}"),
        ("Step-by-step reproduction", facts.steps),
        ("Relevant log output", facts.actual),
    ]


def _performance_issue(facts: BugFacts) -> list[tuple[str, str]]:
    ran = facts.ran
    precision = ran.get("precision", "not recorded")
    return [
        ("OpenVINO Version", ran.get("version", facts.cell.version)),
        ("Operating System", ran.get("system", "")),
        ("Device used for inference", "CPU"),
        ("OpenVINO installation", "Build from source" if facts.cell.build else "PyPi"),
        ("Programming Language", "Python"),
        ("Hardware Architecture", "ARM (64 bits)" if facts.cell.real_arch == "arm64" else "x86 (64 bits)"),
        ("Model used", "The attached model.onnx"),
        ("Model quantization", "Yes" if facts.is_quantised else "No"),
        ("Target Platform", f"{ran.get('cpu', facts.cell.real_arch)}; inference precision {precision}"),
        ("Performance issue description", f"{facts.description}\n\n{facts.latest} {facts.others}"),
        ("Step-by-step reproduction", facts.steps),
    ]


RUNTIME = Runtime(
    name="openvino",
    title="OpenVINO",
    package=lambda cell: "openvino",
    requirements=_requirements,
    oldest="2023.0.0",
    repository="https://github.com/openvinotoolkit/openvino",
    tag=lambda version: version,
    script=_script,
    option_code=_option_code,
    has_only_32_bits=lambda cell: True,
    issue=_issue,
    performance_issue=_performance_issue,
    options=(
        Option(
            "precision",
            "The inference precision to ask for. `auto` leaves it, and the execution mode, to OpenVINO.",
            choices=(*_HINTS, "auto"),
            default="fp32",
        ),
    ),
)
