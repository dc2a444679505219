"""The answer of `qualify`."""

from dataclasses import replace
from typing import NamedTuple

from onnx_matrix.collector.results import Run
from onnx_matrix.qualification import Qualification
from onnx_matrix.reports.answers import case_notes, changes, common, explanation, gaps, waivers
from onnx_matrix.reports.answers.independence import passed_on_runtime_alone
from onnx_matrix.reports.document import (
    TONE_OF_EXIT_CODE,
    Block,
    Check,
    Decision,
    Document,
    ScreenBlock,
    Section,
    Statuses,
    Summary,
    Table,
    Text,
    Tone,
)
from onnx_matrix.reports.formats.as_json import Json
from onnx_matrix.reports.messages import brief
from onnx_matrix.reports.result_view import ResultView
from onnx_matrix.reports.text import counted, distinct, fold_names

_TONES: dict[str, Tone] = {"go": "good", "no-go": "bad", "incomplete": "unknown"}


class _SpeedParts(NamedTuple):
    """What an answer says of speed. They are empty where none was measured."""

    conclusion: tuple[str, ...] = ()
    banner: tuple[str, ...] = ()
    summary: tuple[list[ScreenBlock], ...] = ()
    sections: tuple[Section, ...] = ()
    checks: tuple[Check, ...] = ()


def _speed_parts(qualification: Qualification) -> _SpeedParts:
    if not any(candidate.speed for candidate in qualification.candidates):
        return _SpeedParts()
    from onnx_matrix.reports.answers import speed

    return _SpeedParts(
        tuple(speed.conclusion(gaps.concluded_on(qualification))),
        tuple(speed.in_banner(qualification)),
        tuple(speed.summary(qualification)),
        (speed.section(qualification),),
        speed.checks(qualification),
    )


def as_json(qualification: Qualification) -> Json:
    return {
        "exit_code": qualification.exit_code,
        "folder": qualification.folder,
        "baseline": qualification.baseline,
        "newest": qualification.newest.cell if qualification.newest else None,
        "conclusion": conclusion(qualification),
        "candidates": qualification.candidates,
        "strict": qualification.strict,
        "unused_waivers": qualification.unused_waivers,
        "matrix": qualification.matrix,
        "keys_to_add": qualification.keys_to_add,
        "indent": qualification.indent,
        "notes_by_case": qualification.notes_by_case,
        "not_reached": qualification.not_reached,
        "explanations": [explanation.as_json(each) for each in qualification.explanations],
    }


def document(qualification: Qualification, run: Run) -> Document:
    speed = _speed_parts(qualification)
    lines = (
        conclusion(qualification, is_listed=True),
        *changes.in_banner(qualification, run),
        *speed.banner,
        *waivers.sentences(qualification, run),
        *gaps.sentences(qualification),
        *passed_on_runtime_alone(run),
    )
    made = common.make_document(
        "qualify",
        ResultView(run, changes.shown_changes(qualification), changes.baselines(qualification)),
        _summary(qualification, run, speed),
        Decision(TONE_OF_EXIT_CODE[qualification.exit_code], _headline(qualification), lines),
        sections=_sections(qualification, run, speed),
        operators=changes.operator_table(qualification),
    )
    return replace(made, checks=speed.checks)


def conclusion(qualification: Qualification, is_listed: bool = False) -> str:
    """Name the newest release that qualifies, and what was not covered unless that is listed after it."""
    if qualification.newest:
        sentences = [f"The newest that qualifies is {qualification.newest.cell}."]
    elif qualification.exit_code == 1:
        sentences = ["No candidate qualifies."]
    else:
        sentences = ["No candidate could be qualified."]
    sentences += _speed_parts(qualification).conclusion
    if unsettled := gaps.unsettled_cases(qualification):
        sentences.append(f"Unsettled: {fold_names(unsettled)}.")
    places = gaps.uncovered_places(qualification)
    if places and not is_listed:
        sentences.append(f"Not covered: {fold_names(places, 4)}.")
    if not unsettled and not places:
        sentences.append("Every case was checked on every platform.")
    sentences += waivers.conclusion(qualification)
    if cases := list(qualification.not_reached):
        sentences.append(f"Generated inputs did not reach all of {fold_names(cases)}.")
    return " ".join(sentences)


def _headline(qualification: Qualification) -> str:
    if qualification.newest:
        return f"Go: from {qualification.baseline} to {qualification.newest.cell}"
    word = "No-go" if qualification.exit_code == 1 else "Incomplete"
    return f"{word}: stay on {qualification.baseline}"


def _summary(qualification: Qualification, run: Run, speed: _SpeedParts) -> Summary:
    rows = tuple(
        (candidate.cell, candidate.decision, _TONES[candidate.decision], candidate.summary)
        for candidate in qualification.candidates
    )
    paragraphs: Summary = [
        [Text(_scope(qualification, run))],
        [Statuses(rows)],
        *changes.summary(qualification, run),
        *speed.summary,
        gaps.paragraph(qualification, run),
        case_notes.of_qualification(run),
        [Text(sentence, "note") for sentence in passed_on_runtime_alone(run)],
        *waivers.summary(qualification, run),
    ]
    for each in qualification.explanations:
        paragraphs += explanation.summary(each)
    ending: list[ScreenBlock] = [common.results_folder(qualification.folder)]
    if command := _next_command(qualification, run):
        ending.append(common.next_step(command))
    # On one line, so that `tail -1` gives all of it.
    ending.append(Text(conclusion(qualification), "line", TONE_OF_EXIT_CODE[qualification.exit_code]))
    return [*paragraphs, ending]


def _scope(qualification: Qualification, run: Run) -> str:
    platforms = []
    for candidate in qualification.candidates:
        for after, before in candidate.platforms.items():
            platforms.append(" to ".join(distinct([gaps.platform_of(before), gaps.platform_of(after)])))
    scope = f"From {qualification.baseline}, {counted(len(run.plan.subjects), 'case')}"
    if any("/" in platform for platform in platforms):
        scope += f" on {', '.join(distinct(platforms))}"
    return f"{scope}, strict:" if qualification.strict else f"{scope}:"


def _next_command(qualification: Qualification, run: Run) -> str:
    regressions = qualification.distinct("regressed")
    if regressions and not qualification.explanations:
        change = regressions[0][0]
        spec = run.subject(change.case)
        # `explain` refuses a good cell that fails, unless the model is bare and that cell becomes its golden.
        is_bare = not spec.case.has_expected and spec.golden.kind == "auto"
        if change.before == "pass" or (is_bare and change.before in ("mismatch", "inconclusive")):
            return spec.command("explain", "--on", change.cell, "--good", change.baseline)
        return spec.command("explain", "--on", change.cell)
    if (losses := qualification.losses()) and not qualification.explanations:
        row = losses[0]
        words = ("--on", row.cell, "--good", row.baseline, "--speed", "--measure", row.measure)
        return run.subject(row.case).command("explain", *words)
    return common.DOCTOR if _needs_absent_cell(qualification, run) else ""


def _needs_absent_cell(qualification: Qualification, run: Run) -> bool:
    """Whether a cell that could not be had, and is neither optional nor waived, blocks a candidate."""
    reasons = {result.verdict.reason for result in run.results if result.status == "unavailable"}
    for candidate in qualification.candidates:
        if any(gap.blocking and gap.reason in reasons for gap in candidate.not_covered):
            return True
    return False


def _sections(qualification: Qualification, run: Run, speed: _SpeedParts) -> list[Section]:
    candidates = Table(
        ("Candidate", "Decision", "Cases"),
        tuple((each.cell, each.decision, each.summary) for each in qualification.candidates),
        tuple(_TONES[each.decision] for each in qualification.candidates),
    )
    sections = [
        Section("Candidates", (candidates,)),
        Section("Regressed or unsettled", changes.table(qualification, changes.DECIDING, run)),
        *speed.sections,
        *waivers.sections(qualification, run),
        Section("Not covered", gaps.table(qualification)),
        Section("Other changes", changes.table(qualification, changes.UNDECIDING, run)),
    ]
    for each in qualification.explanations:
        blocks: list[Block] = [Text(brief(each.detail))]
        for section in explanation.sections(each):
            blocks += section.blocks
        verb = "is worse" if each.speed else "fails"
        sections.append(Section(f"Why {each.case} {verb} on {each.cell}", tuple(blocks)))
    return [section for section in sections if section.blocks]
