"""The answer of `run` and `collect`: the grid, each distinct failure once, and what to type next."""

from collections import Counter
from pathlib import PureWindowsPath

from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result, Run
from onnx_matrix.judging import FAILING
from onnx_matrix.reasons import SELF_EXPLAINING
from onnx_matrix.reports.answers import case_notes, common, failures
from onnx_matrix.reports.answers.coverage import not_compared
from onnx_matrix.reports.answers.independence import passed_on_runtime_alone
from onnx_matrix.reports.answers.regions import passed_by_regions
from onnx_matrix.reports.document import Decision, Document, Grid, ScreenBlock, Summary, Table, Text
from onnx_matrix.reports.failure_groups import Group, distinct_failures
from onnx_matrix.reports.result_view import ResultView, operator_name, status_word, urgency, worst
from onnx_matrix.reports.text import counted, distinct, fold_cells, fold_names

_INCOMPLETE = "Incomplete"


def document(run: Run) -> Document:
    view = ResultView(run)
    groups = distinct_failures(run.results)
    decision = _decide(view)
    gaps = [*not_compared(run), *passed_by_regions(run), *passed_on_runtime_alone(run)]
    summary: Summary = [
        [Grid(run)],
        *failures.summary(groups, run),
        case_notes.of_run(run),
        [Text(sentence, "note") for sentence in gaps],
        _ending(view, decision, groups),
    ]
    return common.make_document(
        "run",
        view,
        summary,
        Decision(decision.tone, decision.headline, (*decision.lines, *gaps)),
        operators=by_operator(view),
        failure_groups=groups,
    )


def _decide(view: ResultView) -> Decision:
    run = view.run
    if findings := [result for result in run.results if result.is_finding]:
        cases = fold_names(distinct(result.case for result in findings))
        return Decision("bad", counted(len(findings), "finding"), (f"In {cases}.",))
    if run.is_blank:
        return Decision("unknown", "Nothing was compared", ("No result could be set against a golden.",))
    if run.exit_code:
        unsettled = counted(_count_unsettled(run), "result")
        return Decision("unknown", _INCOMPLETE, (f"No finding, but {unsettled} could not be checked.",))
    tones = Counter(map(view.tone, run.results))
    sentences = []
    if tones["known"]:
        sentences.append(f"{counted(tones['known'], 'result')} did not pass, as the matrix expects.")
    if tones["quiet"]:
        sentences.append(f"{counted(tones['quiet'], 'result')} on optional cells could not be run.")
    return Decision("good", "All as expected", (" ".join(sentences),) if sentences else ())


def _count_unsettled(run: Run) -> int:
    return sum(not result.expected for result in run.results)


def _ending(view: ResultView, decision: Decision, groups: list[Group]) -> list[ScreenBlock]:
    run = view.run
    blocks: list[ScreenBlock] = [Text(_headline_with_counts(run, decision), tone=decision.tone)]
    if run.folder:
        blocks.append(common.results_folder(run.folder))
    if command := _next_command(view, groups):
        blocks.append(common.next_step(command))
    return blocks


def _headline_with_counts(run: Run, decision: Decision) -> str:
    headline = decision.headline
    if headline == _INCOMPLETE:
        headline += f", {_count_unsettled(run):,} unsettled"
    tally = Counter(map(_counted_as, run.results))
    counts = ", ".join(f"{number:,} {words}" for words, number in tally.most_common())
    return f"{headline}: {counts}." if counts else f"{headline}."


def _counted_as(result: Result) -> str:
    if result.excused:
        return "not run (optional)"
    if result.status in FAILING and result.expected:
        return "failing as expected"
    return status_word(result)


def _next_command(view: ResultView, groups: list[Group]) -> str:
    for group in groups:
        result = group.example
        if command := failures.explain_command(result, view):
            return command
        if result.verdict.reason in SELF_EXPLAINING:
            break
        if result.status == "unavailable" and not result.expected:
            return common.DOCTOR
    return ""


def by_operator(view: ResultView) -> Table | None:
    """For a suite from the cache, give one row for each operator, the most urgent first."""
    run = view.run
    if not any(map(_is_node_test, run.plan.subjects)):
        return None
    operators = {case: operator_name(spec) for case, spec in view.specs.items()}
    grouped: dict[str, list[Result]] = {}
    for result in run.results:
        grouped.setdefault(operators[result.case], []).append(result)
    tones = {name: worst(map(view.tone, results)) for name, results in grouped.items()}
    names = sorted(grouped, key=lambda name: (urgency(tones[name]), name.lower()))
    return Table(
        ("Operator", "Cases", "Pass", "Failing", "Not checked", "Fails on"),
        tuple(_operator_row(name, grouped[name], run) for name in names),
        tuple(tones[name] for name in names),
        of_operators=True,
    )


def _operator_row(name: str, results: list[Result], run: Run) -> tuple[str, ...]:
    cases = len({result.case for result in results})
    passed = sum(result.status == "pass" for result in results)
    failing = [result.cell for result in results if result.status in FAILING]
    unchecked = len(results) - passed - len(failing)
    cells = fold_names(fold_cells(failing, run.plan.cells)) if failing else ""
    return name, f"{cases:,}", f"{passed:,}", f"{len(failing):,}", f"{unchecked:,}", cells


def _is_node_test(spec: CaseSpec) -> bool:
    """Go by its path, as the suite itself may be absent from the machine that makes the report."""
    return PureWindowsPath(spec.case.source).parent.parent.name == "suites"  # it takes either slash
