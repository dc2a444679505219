"""issue.md for a loss of speed or memory: the upstream project's performance template, filled in."""

import re
from collections.abc import Iterator
from pathlib import Path

from onnx_matrix import runtimes
from onnx_matrix.cases import Case
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.bundle import issue, repro, speed_repro
from onnx_matrix.diagnosis.findings import Explanation
from onnx_matrix.execution.speed.phrases import ratio_words
from onnx_matrix.runtimes import BugFacts, threads

_SYMPTOMS = {"latency": "runs slower", "load": "loads slower", "memory": "needs more memory"}
_QUANTISED_OPERATOR = re.compile(r"Q[A-Z]\w+|\w*[Qq]uantize\w+|\w+Integer\w*|MatMulNBits")


def write(explanation: Explanation, case: Case, good: Result, bad: Result, folder: Path) -> None:
    """Write issue.md. `case` is the reduced one, and `good` and `bad` are its results."""
    assert explanation.reduction and explanation.measure
    nodes = issue.name_nodes((*explanation.reduction.nodes, *explanation.reduction.inner_nodes))
    symptom = _SYMPTOMS[explanation.measure]
    title = f"{nodes} {symptom} on {bad.cell} than on {good.cell}"
    points = "\n".join(f"- {issue.one_line(point)}" for point in _points(explanation, bad))
    facts = BugFacts(
        bad.cell,
        f"{issue.one_line(title)}.\n\n{points}",
        _steps(good, bad, folder),
        expected=f"The {explanation.measure} is that of {good.cell}.",
        actual=f"It {symptom}.",
        ran=bad.outcome.ran,
        packages=bad.outcome.packages,
        latest=issue.latest(explanation, bad),
        others="The outputs of the two sides agree." if bad.status == "pass" else "",
        is_quantised=any(map(_QUANTISED_OPERATOR.fullmatch, case.model.ops)),
    )
    runtime = runtimes.RUNTIMES[bad.cell.runtime]
    template = runtime.performance_issue or runtime.issue
    issue.write_page(f"[Performance] {title}", template(facts), folder)


def _points(explanation: Explanation, bad: Result) -> Iterator[str]:
    """Yield what was measured, what the searches found, and what a maintainer should doubt."""
    assert explanation.reduction
    if reduced := explanation.reduction.speed:
        yield f"The {reduced.measure} of the attached model: {ratio_words(reduced)}."
    for ratio in explanation.speed:
        if ratio.measure == explanation.measure:
            yield f"That of the model it was cut from: {ratio_words(ratio)}."
    hardware = bad.outcome.ran.get("gpu") or bad.outcome.ran.get("cpu") or bad.cell.real_arch
    yield (
        f"Measured on {hardware}, with threads={threads.asked_of(bad.cell)}. The two sides took turns in new "
        "processes, and the brackets hold the median ratio with 99% confidence."
    )
    if window := issue.own_window(explanation, bad):
        yield f"Affected releases: {issue.describe_window(window)}. {window.broken_by}"
    if explanation.optimisation:
        yield f"Optimisation: {explanation.optimisation.summary}"
    if explanation.account:
        yield f"Operators: {explanation.account.summary}"
    yield from explanation.doubts


def _steps(good: Result, bad: Result, folder: Path) -> str:
    steps = ["The attached folder holds the model and its inputs in ONNX's test layout."]
    if (folder / repro.SCRIPT).exists():
        steps += [
            "In that folder, this prints the ratio:",
            issue.fenced("\n".join(_commands(good, bad)), "sh"),
        ]
    return "\n\n".join([*steps, *issue.model_text(folder)])


def _commands(good: Result, bad: Result) -> list[str]:
    """Return what makes an environment for each side, and runs the script."""
    lines = _installing("bad", bad, "requirements.txt")
    words = [_python_in("bad", bad), repro.SCRIPT]
    if not speed_repro.has_same_packages(good, bad):
        lines += _installing("good", good, f"{speed_repro.GOOD_PREFIX}requirements.txt")
        words.append(_python_in("good", good))
    return [*lines, " ".join(words)]


def _installing(side: str, result: Result, requirements: str) -> list[str]:
    minor = ".".join(result.outcome.ran.get("python", "3").split(".")[:2])
    launcher = f"py -{minor}" if result.cell.real_os == "windows" else f"python{minor}"
    return [
        f"{launcher} -m venv {side}",
        f"{_python_in(side, result)} -m pip install --no-deps -r {requirements}",
    ]


def _python_in(side: str, result: Result) -> str:
    return rf"{side}\Scripts\python" if result.cell.real_os == "windows" else f"{side}/bin/python"
