"""onnx.reference, the evaluator that comes with ONNX itself."""

from onnx_matrix.requirements import Requirements
from onnx_matrix.runtimes.base import BugFacts, Option, Runtime

_SCRIPT = """\
def open_model(model_path):
    import copy

    import onnx
    from onnx.reference import ReferenceEvaluator

    print("onnx", onnx.__version__)
    evaluator = ReferenceEvaluator(onnx.load(model_path))
    # An output may be a view of an input.
    return lambda feeds: dict(zip(evaluator.output_names, evaluator.run(None, copy.deepcopy(feeds))))
"""


def _issue(facts: BugFacts) -> list[tuple[str, str]]:
    system = f"{facts.ran.get('system')}, onnx {facts.ran.get('version')}, Python {facts.ran.get('python')}"
    return [
        ("Describe the bug", facts.description),
        ("System information", system),
        ("Reproduction instructions", facts.steps),
        ("Expected behavior", f"{facts.expected} {facts.others}"),
    ]


RUNTIME = Runtime(
    name="reference",
    title="onnx.reference",
    package=lambda cell: "onnx",
    requirements=lambda cell: Requirements("reference", "onnx", cell.version),
    oldest="1.15.0",
    repository="https://github.com/onnx/onnx",
    tag=lambda version: f"v{version}",
    script=lambda cell: _SCRIPT,
    issue=_issue,
    options=(
        Option("fixes", "Work round the evaluator's known faults.", choices=("on", "off"), default="on"),
    ),
)
