"""A run on one screen: the grid, each distinct failure once, and what to type next."""

from collections import Counter

from onnx_matrix.collector import Run
from onnx_matrix.judging import FAILING
from onnx_matrix.judging.judge import unchecked_note
from onnx_matrix.matrix import Matrix
from onnx_matrix.reports import coverage, grid
from onnx_matrix.reports.failure_groups import Group, distinct_failures, message, most_telling
from onnx_matrix.reports.run_notes import shown_notes
from onnx_matrix.reports.text import (
    Screen,
    clean,
    counted,
    fold_cells,
    fold_names,
    plain_message,
    shorten,
)

_MAX_FAILURES = 15
_MAX_NOTES = 6
_LOG_LINES = 3
# The message itself says what to do, and `doctor` would add nothing.
_SELF_EXPLAINING = (
    "not-run",
    "model-changed",
    "cache-damaged",
    "environment-changed",
    "disk-full",
    "no-such-option",
)


def of_run(run: Run, screen: Screen) -> str:
    groups = distinct_failures(run.results)
    blocks = [grid.render(run, screen)]
    blocks += [_failure(group, run, screen) for group in most_telling(groups, _MAX_FAILURES)]
    if len(groups) > _MAX_FAILURES:
        blocks.append(f"And {len(groups) - _MAX_FAILURES:,} more; --json and --html have them all.")
    blocks += [
        _notes(run, screen),
        "\n".join(screen.wrap(sentence, "  ", "") for sentence in coverage.not_compared(run)),
        "\n".join(screen.wrap(note, "  ", "") for note in shown_notes(run)),
        "\n".join(filter(None, [_summary(run, screen), *_next_steps(run, groups)])),
    ]
    return "\n\n".join(filter(None, blocks))


def _failure(group: Group, run: Run, screen: Screen) -> str:
    example, cases = group.example, group.cases
    cells = fold_names(fold_cells((result.cell for result in group.results), run.plan.cells), 4)
    if example.status == "unavailable":
        place = cells if len(cases) == len(run.plan.subjects) else f"{fold_names(cases)} on {cells}"
        title = f"not run{' (optional)' if example.excused else ''}: {place}"
    else:
        word = example.status.upper() if example.is_finding else example.status
        title = f"{word}: {fold_names(cases)} on {cells}"
    colour = "alarm" if example.is_finding else "dim" if example.expected else "yellow"
    lines = [screen.paint(screen.wrap(title, "    ", ""), colour)]
    expectation = None if example.excused else example.expectation
    if expectation and example.expected:
        lines.append(screen.wrap(f"Expected: {expectation.why}" if expectation.why else "Expected.", "  "))
    elif expectation:
        why = f" ({expectation.why})" if expectation.why else ""
        lines.append(screen.wrap(f"The matrix expects {expectation.status} here{why}.", "  "))
    if detail := message(example):
        most = 230 if example.status == "unsupported" else 600
        lines.append(screen.wrap(group.attribution + shorten(detail, most), "  "))
    if example.status in ("crash", "timeout") and not example.expected:
        lines += _log(group, screen)
    return "\n".join(lines)


def _log(group: Group, screen: Screen) -> list[str]:
    """Give the end of the example's log, and say whose it is unless all end alike."""
    said = _ending(group.example.outcome.log)
    lines = [screen.wrap(shorten(line, 2 * screen.width - 20), "  |   ", "  | ") for line in said]
    logs = {result.outcome.log for result in group.results}
    if said and any(_ending(log) != said for log in logs):
        lines.insert(0, screen.wrap(f"The log of {group.example.cell}:", "  "))
    return lines


def _ending(log: str) -> list[str]:
    return list(filter(None, map(plain_message, log.splitlines())))[-_LOG_LINES:]


def _notes(run: Run, screen: Screen) -> str:
    """What the verdicts rest on, and what was done or left out on the user's behalf."""
    said: dict[str, list[str]] = {}
    for spec in run.plan.subjects:
        golden = run.evidence[spec.case.name].golden
        source = (
            [f"Golden: {shorten(plain_message(golden.description), 400)}"]
            if golden.witness and golden.origin != "expected"
            else []
        )
        if spec.case.generated and (inputs := spec.case.data_sets[0].inputs):
            listed = fold_names([f"{name} {value.describe()}" for name, value in inputs.items()], 4)
            source.append(f"Generated inputs: {listed}.")
        for note in (*source, *spec.case.notes, *(f"Warning: {warning}" for warning in golden.warnings)):
            said.setdefault(note, []).append(spec.case.name)
    for result in run.results:
        if result.verdict.reason == "varies":
            remark = result.verdict.detail.removeprefix(unchecked_note(result.verdict.unchecked))
            cases = said.setdefault(remark.strip(), [])
            cases += [] if result.case in cases[-1:] else [result.case]
    single = len(run.plan.subjects) == 1
    ranked = sorted(
        said.items(), key=lambda entry: len(said) > _MAX_NOTES and not entry[0].startswith("Warning")
    )
    lines = [
        screen.wrap(note if single else f"{fold_names(cases, 2)}: {note}", "  ", "") for note, cases in ranked
    ]
    more = (
        [f"And {counted(len(lines) - _MAX_NOTES, 'more note')}, in --json."]
        if len(lines) > _MAX_NOTES
        else []
    )
    return "\n".join(lines[:_MAX_NOTES] + more)


def _summary(run: Run, screen: Screen) -> str:
    tally = Counter(
        "not run (optional)"
        if result.excused
        else "failing as expected"
        if result.expected and result.status in FAILING
        else "not run"
        if result.status == "unavailable"
        else result.status
        for result in run.results
    )
    counts = ", ".join(f"{number:,} {status}" for status, number in tally.most_common())
    findings = sum(result.is_finding for result in run.results)
    unchecked = sum(not result.expected for result in run.results)
    decision, colour = {
        0: ("All as expected", "green"),
        1: (counted(findings, "finding"), "alarm"),
        3: (f"Incomplete, {unchecked:,} unsettled", "yellow"),
    }[run.exit_code]
    if run.is_blank and not findings:
        decision, colour = "Nothing was compared", "yellow"
    return screen.paint(screen.wrap(f"{decision}: {counts}." if counts else f"{decision}."), colour)


def _next_steps(run: Run, groups: list[Group]) -> list[str]:
    """Commands are never wrapped, so that they can be pasted."""
    lines = [clean(f"Results: {run.folder}")] if run.folder else []
    for group in groups:
        result = group.example
        if result.status in FAILING or result.verdict.reason in ("within-noise", "golden-disputed"):
            return [
                *lines,
                clean(f"Next: {run.subject(result.case).command('explain', '--on', result.cell)}"),
            ]
        if result.verdict.reason in _SELF_EXPLAINING:
            break
        if result.status == "unavailable" and not result.expected:
            return [*lines, "Next: onnx-matrix doctor"]
    return lines


def of_plan(matrix: Matrix, screen: Screen) -> str:
    optional = set(matrix.optional)
    lines = [f"{cell}{'  (optional)' if cell in optional else ''}" for cell in matrix.cells]
    names = fold_names([entry.source.name for entry in matrix.cases], 8)
    total = f"{counted(len(matrix.cells), 'cell')} for {counted(len(matrix.cases), 'case')}: {names}"
    return "\n".join([*lines, "", screen.wrap(total)])
