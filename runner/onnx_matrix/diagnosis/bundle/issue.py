"""issue.md: the upstream project's bug template, filled in."""

import re
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.collector import Result
from onnx_matrix.diagnosis.bundle import contents, repro
from onnx_matrix.diagnosis.findings import Explanation, Window
from onnx_matrix.printable import legible
from onnx_matrix.runtimes import BugFacts

_WHAT = {"error": "raises an error", "crash": "crashes", "timeout": "hangs"}
_DOUBTS = {
    "within-noise": "The difference is within the model's rounding noise, so it may be no fault.",
    "golden-disputed": "The sources disagree on the right answer, so the expected outputs may be wrong.",
}
_MAX_TEXT = 4000


def _fenced(text: str, language: str = "") -> str:
    """Text from a model cannot close a fence that is longer than any run of backticks in it."""
    text = legible(text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def _one_line(text: str) -> str:
    return " ".join(legible(text).split())


def span(window: Window) -> str:
    """A window in a sentence."""
    bad = (
        window.first_bad
        if window.first_bad == window.last_bad
        else f"{window.first_bad} to {window.last_bad}"
    )
    edges = [f"last good {window.last_good}"] if window.last_good else []
    edges += [f"fixed in {window.first_fixed}"] if window.first_fixed else []
    return f"{bad}{' (' + ', '.join(edges) + ')' if edges else ''}"


def write(found: Explanation, result: Result, folder: Path, pair: bool, reason: str) -> None:
    """`result` is the reduced case's on the failing cell, and `reason` that of the whole model's verdict."""
    assert found.reduction
    runtime = runtimes.RUNTIMES[result.cell.runtime]
    ops = [re.sub(r"\W", "_", node.op) for node in found.reduction.nodes]
    spec = (
        " + ".join(ops)
        if len(ops) <= 4
        else f"A graph of {len(ops)} nodes ({', '.join(list(dict.fromkeys(ops))[:5])})"
    )
    what = _WHAT.get(result.status, "gives a wrong result")
    culprits = found.optimisation.optimizers if found.optimisation else ()
    title = f"{spec} {what}{' with ' + ' and '.join(culprits) if culprits else ''} on {result.cell}"
    windows = found.bisection.windows if found.bisection else ()
    points = [f"Affected releases: {span(window)}. {window.broken_by}".strip() for window in windows]
    points += [f"Platforms: {found.platforms.summary}"] if found.platforms else []
    points += [f"Optimisation: {found.optimisation.summary}"] if found.optimisation else []
    points += [
        "The fault vanishes when the intermediate tensors are made outputs."
    ] * found.reduction.hidden_by_exposing
    points += [f"It was run under emulation, as a {result.outcome.ran.get('cpu')}."] * result.outcome.emulated
    points += [doubt for cause, doubt in _DOUBTS.items() if cause in (reason, result.verdict.reason)]
    opening = (
        f"`model.onnx` and `{contents.GOLDEN_MODEL}` should agree, and do not:" if pair else f"{spec} {what}:"
    )
    description = "\n\n".join(
        [opening, _fenced(result.verdict.detail), "\n".join(f"- {_one_line(point)}" for point in points)]
    )
    facts = BugFacts(
        result.cell,
        description.strip(),
        _steps(result, folder),
        expected="The outputs equal those in `test_data_set_0`.",
        actual=f"It {what}.",
        ran=result.outcome.ran,
        packages=result.outcome.packages,
        latest=_latest(found, result),
        others=f"The expected outputs come from {contents.GOLDEN_MODEL if pair else found.good}.",
    )
    sections = [f"### {heading}\n\n{text.strip()}" for heading, text in runtime.issue(facts)]
    page = "\n\n".join([f"# {_one_line(title)}", *sections])
    storage.write_atomically(folder / "issue.md", f"{legible(page)}\n".encode())


def _latest(found: Explanation, result: Result) -> str:
    if not found.bisection or not found.bisection.windows:
        return "Other releases were not tried."
    window, newest = found.bisection.windows[-1], found.bisection.releases[-1].version
    if window.first_fixed:
        return f"{window.first_fixed} does not have the fault."
    if result.cell.build:
        return f"The build '{newest}' has the fault."
    verdict = "has the fault" if window.last_bad == newest else "could not be judged"
    return f"The newest release, {newest}, {verdict}."


def _steps(result: Result, folder: Path) -> str:
    steps = [
        "The attached folder holds the model, its inputs and the expected outputs in ONNX's test layout."
    ]
    if (folder / repro.SCRIPT).exists():
        steps += ["In that folder:", _fenced("\n".join(contents.commands(result)), "sh")]
    text = (folder / contents.TEXT).read_text(encoding="utf-8")
    return "\n\n".join([*steps, *(["The model:", _fenced(text)] if len(text) < _MAX_TEXT else [])])
