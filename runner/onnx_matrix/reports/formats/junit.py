"""A run as JUnit XML: a suite for each cell, a test for each case, and one test for the decision."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from onnx_matrix.cell import Cell
from onnx_matrix.collector import Result
from onnx_matrix.judging.judge import unchecked_note
from onnx_matrix.reports import coverage
from onnx_matrix.reports.document import legible, tail
from onnx_matrix.reports.outline import Outline
from onnx_matrix.reports.text import shorten

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_LOG = 4000


def render(outline: Outline) -> bytes:
    root = Element("testsuites", name="onnx-matrix")
    _decision(SubElement(root, "testsuite", name="onnx-matrix"), outline)
    by_cell: dict[Cell, list[Result]] = {}
    # A golden is no test, unless a qualification found that it differs from the baseline.
    changed = [result for result in outline.run.golden_cells if outline.tone(result) != "quiet"]
    for result in (*outline.run.results, *changed):
        by_cell.setdefault(result.cell, []).append(result)
    for cell, results in by_cell.items():
        name = legible(str(cell))
        suite = SubElement(root, "testsuite", name=name)
        if ran := max((result.outcome.ran for result in results), key=len):
            properties = SubElement(suite, "properties")
            for key, value in ran.items():
                SubElement(properties, "property", name=legible(key), value=legible(value))
        for result in results:
            _test(suite, name, result, outline)
    for holder in (root, *root):
        _count(holder)
    indent(root)
    data: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return data + b"\n"


def _decision(suite: Element, outline: Outline) -> None:
    """JUnit readers show skipped tests as green, so a run that could not tell needs one that is not."""
    decision = coverage.decision_with_gaps(outline)
    test = SubElement(suite, "testcase", classname="onnx-matrix", name="decision", time="0")
    message = legible(decision.headline)
    if decision.tone == "good":
        holder = SubElement(test, "system-out")
    else:
        holder = SubElement(test, "failure" if decision.tone == "bad" else "error", message=message)
    holder.text = legible("\n".join([decision.headline, *decision.lines]))


def _test(suite: Element, cell: str, result: Result, outline: Outline) -> None:
    seconds = f"{result.outcome.seconds:.3f}"
    test = SubElement(suite, "testcase", classname=cell, name=legible(result.case), time=seconds)
    tone = outline.tone(result)
    if tone == "good":
        if result.verdict.unchecked:
            SubElement(test, "system-out").text = legible(unchecked_note(result.verdict.unchecked))
        return
    said = " ".join(filter(None, [outline.remark(result), result.verdict.detail]))
    message = legible(shorten(f"{outline.label(result)}: {said}", 600))
    if tone != "bad":
        SubElement(test, "skipped", message=message)
        return
    tag = "error" if result.status in ("error", "crash", "timeout") else "failure"
    further = [f"{d.output}{d.member}: {d.detail}." for d in result.verdict.differences[1:]]
    body = "\n".join([shorten(said, _LOG), *further, f"Rerun: {outline.rerun(result)}"])
    SubElement(test, tag, message=message, type=result.status).text = legible(body)
    if result.outcome.log:
        SubElement(test, "system-err").text = legible(tail(result.outcome.log, _LOG))


def _count(holder: Element) -> None:
    tests = list(holder.iter("testcase"))
    holder.set("tests", str(len(tests)))
    for attribute, tag in _COUNTED.items():
        # The schemas in use allow no count of skipped tests on the root.
        if holder.tag == "testsuite" or tag != "skipped":
            holder.set(attribute, str(sum(1 for _ in holder.iter(tag))))
    holder.set("time", f"{sum(float(test.attrib['time']) for test in tests):.3f}")
