"""`assert_matches`: a run as one assertion in a test."""

from dataclasses import replace

from onnx_matrix.api import selection
from onnx_matrix.api.options import Inputs, Options
from onnx_matrix.api.run import document_of, run
from onnx_matrix.api.selection import Targets, Texts
from onnx_matrix.collector.results import Run
from onnx_matrix.errors import UsageError

_DEFAULT_CELL = "ort@latest"
_WIDTH = 100


def assert_matches(
    model: Targets, inputs: "Inputs | None" = None, on: Texts = (), options: Options | None = None
) -> Run:
    """Return the run, or raise AssertionError with its report unless all was checked and is as expected.

    With no `on`, a matrix file's own cells run, and for a model the newest ONNX Runtime.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    options = options or Options()
    if inputs is not None:
        if options.inputs:
            raise UsageError("Inputs are given both as `inputs` and in the options.", "Keep one.")
        options = replace(options, inputs=inputs)
        if not options.inputs:
            raise UsageError("`inputs` holds no sample.", "Give one, or leave it out to have one generated.")
    targets = selection.as_list(model)
    if not targets and not options.suite:
        raise UsageError("No model was given.", "Pass a ModelProto or a path.")
    if not on and not any(map(selection.is_matrix, targets)):
        on = _DEFAULT_CELL
    finished = run(targets, on, options)
    if finished.exit_code:
        raise AssertionError(report(finished))
    return finished


def report(finished: Run) -> str:
    """Return the headline, which test runners show in their summaries, then what the command would print."""
    from onnx_matrix.reports.formats import terminal
    from onnx_matrix.reports.text import Screen

    screen = Screen(_WIDTH)
    summary = terminal.render(document_of(finished).summary, screen)
    return screen.safe(f"{_headline(finished)}\n\n{summary}")


def _headline(finished: Run) -> str:
    from onnx_matrix.reports.result_view import ResultView

    unexpected = [result for result in finished.results if not result.expected]
    if not unexpected:
        return "Nothing was compared."
    first = max(unexpected, key=lambda result: result.is_finding)
    label = ResultView(finished).label(first)
    return f"{first.case} on {first.cell}: {label}. {first.verdict.detail}".strip()
