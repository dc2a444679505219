"""The answer of `hunt`."""

from dataclasses import replace
from pathlib import Path

import msgspec

from onnx_matrix.collector.results import Run
from onnx_matrix.hunts.records import Finding, Hunt, KnownFault, Ruling, SetAside
from onnx_matrix.reports.answers import common
from onnx_matrix.reports.document import (
    TONE_OF_EXIT_CODE,
    Block,
    Code,
    Decision,
    Document,
    ScreenBlock,
    Section,
    Step,
    Summary,
    Table,
    Text,
)
from onnx_matrix.reports.formats.as_json import Json
from onnx_matrix.reports.messages import brief
from onnx_matrix.reports.result_view import ResultView
from onnx_matrix.reports.text import counted, fold_names, shorten

_RULINGS: dict[Ruling, str] = {
    "alike": "cured by switching off a guilty optimizer",
    "no-fault": "no fault of the runtime",
    "limit": "beyond a stated limit",
    "inconclusive": "inconclusive",
    "unconfirmed": "left unconfirmed",
}
_MAX_UNSETTLED_SHOWN = 5
_MAX_OPS_NAMED = 8
_MAX_OPTIMIZERS_NAMED = 6
_MAX_DETAIL = 220


def as_json(hunt: Hunt) -> Json:
    answer: Json = msgspec.to_builtins(hunt)
    return answer | {"exit_code": hunt.exit_code}


def document(hunt: Hunt, run: Run) -> Document:
    lines = (*_remarks(hunt), f"Screened {_on_models(hunt)}", _on_suspects(hunt))
    decision = Decision(TONE_OF_EXIT_CODE[hunt.exit_code], headline(hunt), lines)
    answer = common.make_document("hunt", ResultView(run), _summary(hunt), decision, sections=_faults(hunt))
    return replace(answer, scope=counted(hunt.models, "model"), sections=(*answer.sections, *_rest(hunt)))


def headline(hunt: Hunt) -> str:
    new = "new " if hunt.known else ""
    if hunt.findings:
        return f"{hunt.cell}: {counted(len(hunt.findings), f'{new}fault')} found"
    if not hunt.models:
        return f"{hunt.cell}: nothing was screened"
    if hunt.exit_code:
        return f"{hunt.cell}: no {new}fault confirmed, but not all is settled"
    return f"{hunt.cell}: no {new}fault found"


def _remarks(hunt: Hunt) -> list[str]:
    remarks = list(hunt.notes)
    if hunt.problem:
        remarks.insert(0, f"The cell is unavailable: {hunt.problem}")
    elif not hunt.finished:
        remarks.insert(0, "The hunt was interrupted. What it had found is kept.")
    elif left := hunt.count("unconfirmed"):
        remarks.append(f"The time ran out with {counted(left, 'suspect')} to confirm. --seconds gives more.")
    elif not hunt.models and not hunt.unsupported and not hunt.unavailable:
        remarks.append("The time ran out before the first model. --seconds gives more.")
    return remarks


def _summary(hunt: Hunt) -> Summary:
    opening: list[ScreenBlock] = [Text(headline(hunt), tone=TONE_OF_EXIT_CODE[hunt.exit_code])]
    opening += [Text(remark, "detail") for remark in _remarks(hunt)]
    findings: list[ScreenBlock] = []
    for finding in hunt.findings:
        findings.append(Text(f"{Path(finding.case).name}: {_nodes(finding.ops)}", "title", "bad"))
        findings.append(Text(shorten(brief(finding.detail), _MAX_DETAIL), "detail"))
    ending: list[ScreenBlock] = []
    if hunt.findings:
        ending.append(Text("Each fault is a case folder with a bug report. `explain` adds its releases."))
        ending.append(common.next_step(hunt.findings[0].next_command))
        ending.append(Text(f"Go on to other faults: {hunt.next_hunt}", "line"))
    ending += [Text(f"Repeat: {hunt.command}", "line"), common.results_folder(hunt.folder)]
    return [opening, findings, _steps(hunt) if hunt.models or hunt.unsupported else [], ending]


def _steps(hunt: Hunt) -> list[ScreenBlock]:
    steps: list[ScreenBlock] = [Step("Screened", Text(_on_models(hunt)))]
    steps.append(Step("Suspects", Text(_on_suspects(hunt))))
    if hunt.known:
        seen = [Text(_on_known(known), "point") for known in hunt.known if known.suspects]
        sentence = f"{len(seen)} of {counted(len(hunt.known), 'known fault')} showed again."
        steps.append(Step("Known", Text(sentence), tuple(seen)))
    unsettled = [each for each in hunt.set_aside if each.ruling in ("inconclusive", "unconfirmed")]
    if unsettled:
        points = [Text(_on_unsettled(each), "point") for each in unsettled[:_MAX_UNSETTLED_SHOWN]]
        sentence = f"{counted(len(unsettled), 'kind')} of suspect, which hunt.json lists."
        if len(unsettled) > _MAX_UNSETTLED_SHOWN:
            sentence += " The commonest:"
        steps.append(Step("Unsettled", Text(sentence), tuple(points)))
    steps.append(Step("Operators", Text(_on_operators(hunt))))
    steps.append(Step("Optimizers", Text(_on_optimizers(hunt))))
    return steps


def _nodes(ops: tuple[str, ...]) -> str:
    if len(ops) > _MAX_OPS_NAMED:
        return f"{len(ops)} nodes of {fold_names(sorted(set(ops)), _MAX_OPS_NAMED)}"
    return " + ".join(ops) or "Any"


def _on_models(hunt: Hunt) -> str:
    sentence = f"{counted(hunt.models, 'model')} in {hunt.seconds:.0f} s, with seed {hunt.seed}."
    if hunt.unsupported:
        sentence += f" {hunt.unsupported:,} more had something unsupported."
    for reason, count in hunt.unavailable.items():
        sentence += f" {count:,} could not be run ({reason})."
    return sentence


def _on_suspects(hunt: Hunt) -> str:
    if not hunt.suspects:
        return "No model looked wrong."
    counts = {
        "with a fault above": sum(finding.suspects for finding in hunt.findings),
        "with a known fault": sum(known.suspects for known in hunt.known),
    }
    counts |= {words: hunt.count(ruling) for ruling, words in _RULINGS.items()}
    parts = [f"{count:,} {words}" for words, count in counts.items() if count]
    return f"{counted(hunt.suspects, 'model')} looked wrong: {', '.join(parts)}."


def _on_known(known: KnownFault) -> str:
    return f"{Path(known.case).name}: {counted(known.suspects, 'model')}"


def _on_unsettled(kind: SetAside) -> str:
    detail = shorten(brief(kind.detail), _MAX_DETAIL)
    return f"{_nodes(kind.ops)} ({kind.suspects:,} {kind.ruling}): {detail}"


def _on_operators(hunt: Hunt) -> str:
    operators = counted(len(hunt.operators), "operator")
    sentence = f"{operators} and {counted(len(hunt.patterns), 'pattern')} were exercised"
    sentence += f", in opsets up to {hunt.max_opset}."
    if hunt.types_left_out:
        sentence += f" Types left out for this cell: {', '.join(hunt.types_left_out)}."
    if hunt.operators:
        rarest = sorted(hunt.operators, key=hunt.operators.__getitem__)[:3]
        counts = ", ".join(f"{name} ({hunt.operators[name]:,})" for name in rarest)
        sentence += f" The fewest models had {counts}."
    return sentence


def _on_optimizers(hunt: Hunt) -> str:
    if not hunt.optimizers:
        return "The cell does not say which ran."
    idle = [name for name, count in hunt.optimizers.items() if not count]
    fired = len(hunt.optimizers) - len(idle)
    sample = counted(hunt.logged, "model")
    sentence = f"{fired} of the {len(hunt.optimizers)} in the runtime's log changed some of {sample}."
    if idle:
        sentence += f" Not exercised: {fold_names(idle, _MAX_OPTIMIZERS_NAMED)}."
    return f"{sentence} The log names no rewrite rules."


def _faults(hunt: Hunt) -> list[Section]:
    if not hunt.findings:
        return []
    table = Table(
        ("Case", "Status", "Nodes", "Optimizers", "Models"),
        tuple((Path(finding.case).name, *_row(finding)) for finding in hunt.findings),
        tones=tuple("bad" for _ in hunt.findings),
        links=tuple((Path(finding.case).name, finding.cell) for finding in hunt.findings),
    )
    return [Section("Faults", (table,), "faults")]


def _row(fault: Finding | KnownFault) -> tuple[str, ...]:
    return fault.status, _nodes(fault.ops), ", ".join(fault.optimizers) or "none", f"{fault.suspects:,}"


def _rest(hunt: Hunt) -> list[Section]:
    """Return the sections that follow the findings' results."""
    sections = []
    if hunt.findings:
        blocks = [block for finding in hunt.findings for block in _finding_blocks(finding)]
        sections.append(
            Section("Each fault", tuple(blocks), aside="Each command finds the fault's releases.")
        )
    if hunt.known:
        rows = tuple((known.case, *_row(known)) for known in hunt.known)
        sections.append(_table("Known faults", ("Case", "Status", "Nodes", "Optimizers", "Models"), rows))
    if hunt.set_aside:
        rows = tuple(map(_set_aside_row, hunt.set_aside))
        sections.append(_table("Set aside", ("Nodes", "Ruling", "Models", "Why"), rows))
    if hunt.models:
        sections.append(Section("What was exercised", _coverage(hunt)))
    return [*sections, Section("To repeat this hunt", (Code(hunt.command),))]


def _finding_blocks(finding: Finding) -> list[Block]:
    sentences = [f"{Path(finding.case).name}: {brief(finding.detail)}", finding.optimisation]
    sentences.append(f"It passes on {finding.good}. The golden: {finding.golden}")
    return [Text(" ".join(filter(None, sentences))), Code(finding.next_command)]


def _table(title: str, headers: tuple[str, ...], rows: tuple[tuple[str, ...], ...]) -> Section:
    return Section(title, (Table(headers, rows),))


def _set_aside_row(kind: SetAside) -> tuple[str, ...]:
    why = brief(kind.detail)
    if kind.case:
        why += f" The model is in {kind.case}."
    return _nodes(kind.ops), _RULINGS[kind.ruling], f"{kind.suspects:,}", why


def _coverage(hunt: Hunt) -> tuple[Block, ...]:
    kinds = {"Operators": hunt.operators, "Patterns": hunt.patterns, "Optimizers": hunt.optimizers}
    rows = []
    for kind, counts in kinds.items():
        if counts:
            rows.append((kind, ", ".join(f"{name} ({count:,})" for name, count in counts.items())))
    table = Table(("Kind", "Each with its models"), tuple(rows))
    return Text(_on_operators(hunt)), Text(f"Optimizers: {_on_optimizers(hunt)}"), table
