"""issue.md: the upstream project's bug template, filled in."""

import re
from collections.abc import Iterator
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.cases.discovery import DATA_SET
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.bundle import contents
from onnx_matrix.diagnosis.findings import Explanation, Node, Window
from onnx_matrix.printable import legible
from onnx_matrix.reasons import Reason
from onnx_matrix.runtimes import BugFacts
from onnx_matrix.versions import span

_SYMPTOMS = {"error": "raises an error", "crash": "crashes", "timeout": "hangs"}
_DOUBTS = {
    Reason.WITHIN_NOISE: "The difference is within the model's rounding noise, so it may be no fault.",
    Reason.GOLDEN_DISPUTED: "The sources disagree on the right answer, so the expected outputs may be wrong.",
}
_MAX_TEXT = 4000
_MAX_OPS_IN_FULL = 4
_MAX_OPS_NAMED = 5


def fenced(text: str, language: str = "") -> str:
    """Return a code block whose fence is longer than any run of backticks in the text."""
    text = legible(text)
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def one_line(text: str) -> str:
    return " ".join(legible(text).split())


def describe_window(window: Window) -> str:
    """Return a window's bad releases, with the good ones on either side in brackets."""
    bad = span(window.first_bad, window.last_bad)
    edges = []
    if window.last_good:
        edges.append(f"last good {window.last_good}")
    if window.first_fixed:
        edges.append(f"fixed in {window.first_fixed}")
    return f"{bad} ({', '.join(edges)})" if edges else bad


def write(explanation: Explanation, result: Result, folder: Path, is_pair: bool, reason: str) -> None:
    """Write issue.md. `result` is the reduced case's, and `reason` that of the whole model's verdict."""
    assert explanation.reduction
    symptom = _SYMPTOMS.get(result.status, "gives a wrong result")
    headline = f"{name_nodes((*explanation.reduction.nodes, *explanation.reduction.inner_nodes))} {symptom}"
    if is_pair:
        opening = f"`model.onnx` and `{contents.GOLDEN_MODEL}` should agree, and do not:"
    else:
        opening = f"{headline}:"
    points = "\n".join(f"- {one_line(point)}" for point in _points(explanation, result, reason))
    description = "\n\n".join([opening, fenced(result.verdict.detail), points])
    source = contents.GOLDEN_MODEL if is_pair else explanation.good
    expected = f"The outputs equal those in `{DATA_SET}{_count_data_sets(folder) - 1}`."
    others = f"The expected outputs come from {source}."
    if not source:
        expected = "The model runs."
        others = "No other release or runtime that was tried runs it."
    facts = BugFacts(
        result.cell,
        description.strip(),
        _steps(result, folder),
        expected=expected,
        actual=f"It {symptom}.",
        ran=result.outcome.ran,
        packages=result.outcome.packages,
        latest=latest(explanation, result),
        others=others,
    )
    title = headline
    if explanation.optimisation and explanation.optimisation.optimizers:
        title += f" with {' and '.join(explanation.optimisation.optimizers)}"
    title += f" on {result.cell}"
    write_page(title, runtimes.RUNTIMES[result.cell.runtime].issue(facts), folder)


def write_page(title: str, template: list[tuple[str, str]], folder: Path) -> None:
    """Write issue.md from a template's headings, each with its text."""
    sections = [f"### {heading}\n\n{text.strip()}" for heading, text in template]
    page = "\n\n".join([f"# {one_line(title)}", *sections])
    storage.write_atomically(folder / "issue.md", f"{legible(page)}\n".encode())


def order_of_runs(count: int) -> str:
    """Return the sentence on a reduced case that needs this many runs."""
    return f"The fault shows only in run {count} of one session: run the {count} data sets in their order."


def _count_data_sets(folder: Path) -> int:
    return len(list(folder.glob(f"{DATA_SET}*")))


def name_nodes(nodes: tuple[Node, ...]) -> str:
    if not nodes:
        return "An input that is also an output"
    ops = [re.sub(r"\W", "_", node.op) for node in nodes]
    if len(ops) <= _MAX_OPS_IN_FULL:
        return " + ".join(ops)
    distinct = list(dict.fromkeys(ops))
    return f"A graph of {len(ops)} nodes ({', '.join(distinct[:_MAX_OPS_NAMED])})"


def _points(explanation: Explanation, result: Result, reason: str) -> Iterator[str]:
    """Yield what the searches found, and what a maintainer should doubt."""
    if window := own_window(explanation, result):
        yield f"Affected releases: {describe_window(window)}. {window.broken_by}"
    if explanation.platforms:
        yield f"Platforms: {explanation.platforms.summary}"
    if explanation.optimisation:
        yield f"Optimisation: {explanation.optimisation.summary}"
    if explanation.reduction and explanation.reduction.hidden_by_exposing:
        yield "The fault vanishes when the intermediate tensors are made outputs."
    if result.outcome.ran.get("via") == "wine":
        yield f"The Windows build was run on Linux, under {result.outcome.ran.get('emulator')}."
    elif result.outcome.emulated and not result.cell.webgpu:
        yield f"It was run under emulation, as a {result.outcome.ran.get('cpu')}."
    for cause, doubt in _DOUBTS.items():
        if cause in (reason, result.verdict.reason):
            yield doubt
    yield from explanation.doubts


def own_window(explanation: Explanation, result: Result) -> Window | None:
    """Return the failing cell's window. Any other may be that of another fault."""
    return explanation.bisection.window_of(result.cell.version) if explanation.bisection else None


def latest(explanation: Explanation, result: Result) -> str:
    """Say whether the newest release still has the fault."""
    window = own_window(explanation, result)
    if not explanation.bisection or not window:
        return "Other releases were not tried."
    newest = explanation.bisection.releases[-1].version
    if window.first_fixed:
        return f"{window.first_fixed} does not have the fault."
    if result.cell.build:
        return f"The build '{newest}' has the fault."
    if newest in window.not_run:
        return f"The newest release, {newest}, was not run."
    verdict = "has the fault" if window.last_bad == newest else "could not be judged"
    return f"The newest release, {newest}, {verdict}."


def _steps(result: Result, folder: Path) -> str:
    steps = [
        "The attached folder holds the model, its inputs and any expected outputs in ONNX's test layout."
    ]
    if (count := _count_data_sets(folder)) > 1:
        steps.append(order_of_runs(count))
    if (folder / contents.script_name(result.cell)).exists():
        for way in contents.ways_to_run(result):
            steps += [way.heading, fenced("\n".join(way.commands), way.shell)]
    return "\n\n".join([*steps, *model_text(folder)])


def model_text(folder: Path) -> list[str]:
    """Return the paragraphs that show the bundle's model, if it is short."""
    text = (folder / contents.TEXT).read_text(encoding="utf-8")
    return ["The model:", fenced(text)] if len(text) < _MAX_TEXT else []
