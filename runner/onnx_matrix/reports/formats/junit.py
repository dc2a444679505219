"""A document as JUnit XML: a suite for each cell, a test for each case, and one test for the decision."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from onnx_matrix.cell import Cell
from onnx_matrix.collector.results import Result
from onnx_matrix.judging import independence, metrics
from onnx_matrix.judging.coverage import unchecked_note
from onnx_matrix.printable import legible
from onnx_matrix.reports.document import Check, Decision, Document
from onnx_matrix.reports.messages import MAX_MESSAGE, tail
from onnx_matrix.reports.result_view import ResultView
from onnx_matrix.reports.text import shorten

_COUNTED_TAGS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_MAX_LOG = 4000


def render(document: Document) -> bytes:
    root = Element("testsuites", name="onnx-matrix")
    _add_decision(SubElement(root, "testsuite", name="onnx-matrix"), document.decision)
    for cell, results in _results_by_cell(document.view).items():
        _add_suite(root, cell, results, document.view)
    _add_checks(root, document.checks)
    for holder in (root, *root):
        _add_counts(holder)
    indent(root)
    data: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return data + b"\n"


def _results_by_cell(view: ResultView) -> dict[Cell, list[Result]]:
    # A golden is no test, unless a qualification found that it differs from the baseline.
    changed = [result for result in view.run.golden_cells if view.tone(result) != "quiet"]
    by_cell: dict[Cell, list[Result]] = {}
    for result in (*view.run.results, *changed):
        by_cell.setdefault(result.cell, []).append(result)
    return by_cell


def _add_decision(suite: Element, decision: Decision) -> None:
    """Add a test that passes only on exit 0. Readers show skipped tests as green, so one more is needed."""
    test = SubElement(suite, "testcase", classname="onnx-matrix", name="decision", time="0")
    if decision.tone == "good":
        holder = SubElement(test, "system-out")
    else:
        tag = "failure" if decision.tone == "bad" else "error"
        holder = SubElement(test, tag, message=legible(decision.headline))
    holder.text = legible("\n".join([decision.headline, *decision.lines]))


def _add_suite(root: Element, cell: Cell, results: list[Result], view: ResultView) -> None:
    name = legible(str(cell))
    suite = SubElement(root, "testsuite", name=name)
    if ran := max((result.outcome.ran for result in results), key=len):
        properties = SubElement(suite, "properties")
        for key, value in ran.items():
            SubElement(properties, "property", name=legible(key), value=legible(value))
    for result in results:
        seconds = f"{result.outcome.seconds:.3f}"
        test = SubElement(suite, "testcase", classname=name, name=legible(result.case), time=seconds)
        _add_verdict(test, result, view)


def _add_verdict(test: Element, result: Result, view: ResultView) -> None:
    verdict = result.verdict
    tone = view.tone(result)
    if tone == "good":
        notes = unchecked_note(verdict.unchecked)
        if verdict.unwitnessed:
            notes += f" {verdict.reason}: {independence.note(verdict.unwitnessed)}"
        if verdict.metrics:
            notes += f" {metrics.note(view.specs[result.case].case, verdict.metrics)}"
        if notes:
            SubElement(test, "system-out").text = legible(notes.strip())
        return
    detail = " ".join(part for part in (view.remark(result), verdict.detail) if part)
    message = legible(shorten(f"{view.label(result)}: {detail}", 600))
    if tone != "bad":
        SubElement(test, "skipped", message=message)
        return
    lines = [shorten(detail, MAX_MESSAGE)]
    for difference in verdict.differences[1:]:  # the detail has the first
        lines.append(f"{difference.output}{difference.member}: {difference.detail}.")
    lines.append(f"Rerun: {view.rerun_command(result)}")
    tag = "error" if result.status in ("error", "crash", "timeout") else "failure"
    SubElement(test, tag, message=message, type=result.status).text = legible("\n".join(lines))
    if result.outcome.log:
        SubElement(test, "system-err").text = legible(tail(result.outcome.log, _MAX_LOG))


def _add_checks(root: Element, checks: Sequence[Check]) -> None:
    """Add a suite for each group of checks."""
    suites: dict[str, Element] = {}
    for check in checks:
        group = legible(check.group)
        if group not in suites:
            suites[group] = SubElement(root, "testsuite", name=group)
        test = SubElement(suites[group], "testcase", classname=group, name=legible(check.name), time="0")
        message = legible(check.message)
        if check.tone == "bad":
            SubElement(test, "failure", message=message).text = message
        elif check.tone in ("unknown", "known"):
            SubElement(test, "skipped", message=message)
        else:
            SubElement(test, "system-out").text = message


def _add_counts(holder: Element) -> None:
    tests = list(holder.iter("testcase"))
    holder.set("tests", str(len(tests)))
    for attribute, tag in _COUNTED_TAGS.items():
        # The schemas in use allow no count of skipped tests on the root.
        if holder.tag == "testsuite" or tag != "skipped":
            holder.set(attribute, str(sum(1 for _ in holder.iter(tag))))
    seconds = sum(float(test.attrib["time"]) for test in tests)
    holder.set("time", f"{seconds:.3f}")
