"""The words for each distinct failure of a run."""

from collections.abc import Sequence

from onnx_matrix.collector.results import Result, Run
from onnx_matrix.judging import FAILING
from onnx_matrix.reasons import DOUBTFUL_DIFFERENCE
from onnx_matrix.reports.document import Failure, Failures, ScreenBlock, Summary, Text, Tone
from onnx_matrix.reports.failure_groups import Group, message, most_telling
from onnx_matrix.reports.messages import brief, plain_message
from onnx_matrix.reports.result_view import ResultView, expectation_remark, status_word, urgency
from onnx_matrix.reports.text import fold_cells, fold_names, shorten

_MAX_ON_SCREEN = 15
_LOG_LINES = 3


def explain_command(result: Result, view: ResultView) -> str:
    """Return the command that explains a result, or nothing where it would not help."""
    flags = explain_flags(result, view)
    if flags is None:
        return ""
    return view.specs[result.case].command("explain", "--on", result.cell, *flags)


def explain_flags(result: Result, view: ResultView) -> list[str] | None:
    """Return what `explain` needs beside the case and the cell, or None where it would not help."""
    flags = view.repeat_flags()
    if result.status in FAILING:
        return flags
    if view.change_kind(result) == "regressed" and result.outcome.state == "ok":
        # The golden does not show this regression. Only the baseline's outputs do.
        return ["--golden", view.baselines[str(result.cell)], *flags]
    if result.verdict.reason in DOUBTFUL_DIFFERENCE:
        return flags
    return None


def summary(groups: Sequence[Group], run: Run) -> Summary:
    """Give a paragraph for each of the first few groups."""
    paragraphs = [_paragraph(group, run) for group in most_telling(groups, _MAX_ON_SCREEN)]
    if len(groups) > _MAX_ON_SCREEN:
        more = f"And {len(groups) - _MAX_ON_SCREEN:,} more; --json and --html have them all."
        paragraphs.append([Text(more, "line")])
    return paragraphs


def block(groups: Sequence[Group], view: ResultView) -> Failures:
    """Give the groups for a report file."""

    def most_urgent(most: int) -> list[Failure]:
        failures = [_failure(group, view) for group in most_telling(groups, most)]
        return sorted(failures, key=lambda failure: urgency(failure.tone))

    return Failures(len(groups), most_urgent)


def _failure(group: Group, view: ResultView) -> Failure:
    example = group.example
    detail = f"{view.remark(example)} {_attribution(group)}{brief(example.verdict.detail)}"
    return Failure(
        tone=view.tone(example),
        label=view.label(example),
        cases=fold_names(group.cases),
        cells=_cell_names(group, view.run),
        count=len(group.results),
        example=example,
        detail=detail.strip(),
        command=explain_command(example, view),
        log_title="Log" if group.shares_log else _log_title(group),
    )


def _paragraph(group: Group, run: Run) -> list[ScreenBlock]:
    example = group.example
    blocks: list[ScreenBlock] = [Text(_title(group, run), "title", _title_tone(example))]
    if remark := expectation_remark(example):
        blocks.append(Text(remark, "detail"))
    if detail := message(example):
        length = 230 if example.status == "unsupported" else 600
        blocks.append(Text(_attribution(group) + shorten(detail, length), "detail"))
    if example.status in ("crash", "timeout") and not example.expected:
        blocks += _log(group)
    return blocks


def _title(group: Group, run: Run) -> str:
    example = group.example
    word = status_word(example)
    cells = _cell_names(group, run)
    if example.status == "unavailable":
        if example.excused:
            word += " (optional)"
        if len(group.cases) == len(run.plan.subjects):
            return f"{word}: {cells}"
    elif example.is_finding:
        word = word.upper()
    return f"{word}: {fold_names(group.cases)} on {cells}"


def _title_tone(example: Result) -> Tone:
    if example.is_finding:
        return "bad"
    return "quiet" if example.expected else "unknown"


def _cell_names(group: Group, run: Run) -> str:
    return fold_names(fold_cells((result.cell for result in group.results), run.plan.cells), 4)


def _attribution(group: Group) -> str:
    """Give the words to put before the example's message, where it is not that of all."""
    return "" if group.shares_message else f"For example, {group.example.case} on {group.example.cell}: "


def _log_title(group: Group) -> str:
    return f"The log of {group.example.cell}"


def _log(group: Group) -> list[Text]:
    """Give the end of the example's log, and say whose it is unless all end alike."""
    ending = _last_lines(group.example.outcome.log)
    blocks = [Text(line, "log") for line in ending]
    logs = {result.outcome.log for result in group.results}
    if ending and any(_last_lines(log) != ending for log in logs):
        blocks.insert(0, Text(f"{_log_title(group)}:", "detail"))
    return blocks


def _last_lines(log: str) -> list[str]:
    lines = [plain_message(line) for line in log.splitlines()]
    return [line for line in lines if line][-_LOG_LINES:]
