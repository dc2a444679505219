"""What `bisect`, `explain` or `qualify` left in a run's folder, as the opening of a report."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from onnx_matrix import qualification, storage
from onnx_matrix.collector import Run
from onnx_matrix.diagnosis import findings
from onnx_matrix.diagnosis.findings import Bisection, Explanation, Reduction
from onnx_matrix.qualification import Change, Kind, Qualification
from onnx_matrix.reports.answers import bisection
from onnx_matrix.reports.answers.qualification import conclusion, not_covered
from onnx_matrix.reports.document import Block, Code, Decision, Diagnosis, Graph, Node, Section, Table, Tone
from onnx_matrix.reports.outline import brief
from onnx_matrix.reports.text import counted, fold_cells, fold_names

_BY_EXIT_CODE: dict[int, Tone] = {0: "good", 1: "bad", 3: "unknown"}
_BY_DECISION: dict[str, Tone] = {"go": "good", "no-go": "bad", "incomplete": "unknown"}
_KINDS: dict[Kind, Tone] = {
    "regressed": "bad",
    "unsettled": "unknown",
    "fixed": "good",
    "still-failing": "known",
    "within-tolerance": "quiet",
    "identical": "quiet",
    "not-compared": "quiet",
}
_MAX_ROWS = 500
_MAX_DRAWN = 60


def read(run: Run, folder: Path) -> Diagnosis | None:
    if (folder / qualification.FILE).exists():
        return _of_qualification(storage.load(folder / qualification.FILE, Qualification), run)
    if (folder / findings.EXPLANATION).exists():
        return _of_explanation(storage.load(folder / findings.EXPLANATION, Explanation))
    if (folder / findings.BISECTION).exists():
        return _of_bisection(storage.load(folder / findings.BISECTION, Bisection))
    return None


def _of_bisection(found: Bisection) -> Diagnosis:
    if found.flaky:
        headline = f"Flaky: the verdict on {fold_names(found.flaky)} changes from run to run"
    elif found.windows:
        headline = f"Fails in {fold_names([_span(w.first_bad, w.last_bad) for w in found.windows])}"
    else:
        headline = bisection.NO_FAULT if found.exit_code == 0 else "Could not tell"
    scope = (
        f"{found.case} on {found.series}: ran {found.probes} of {counted(len(found.releases), 'release')}."
    )
    decision = Decision(
        _BY_EXIT_CODE[found.exit_code], headline, (scope, *bisection.gaps(found), *found.notes)
    )
    blocks = [
        *_windows(found),
        *([Code(found.next_command)] if found.next_command and not found.flaky else []),
    ]
    return Diagnosis("bisect", decision, (Section("Releases", tuple(blocks)),))


def _span(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"


def _windows(found: Bisection) -> Iterator[Block]:
    if found.flaky:
        yield f"The verdict on {fold_names(found.flaky)} changes from run to run, so no edge can be trusted."
    rows = tuple(
        (
            *(w.last_good or "none found", w.first_bad, w.last_bad, w.first_fixed or "none found"),
            ", ".join(f"{stretch.status} in {_span(stretch.first, stretch.last)}" for stretch in w.stretches),
        )
        for w in found.windows
    )
    if rows:
        yield Table(("Last good", "First bad", "Last bad", "First fixed", "How it fails"), rows)
    for window in found.windows:
        if window.skipped:
            yield f"{fold_names(window.skipped, 8)} could not be judged, so a true edge may lie there."
        yield from [f"What broke it: {window.broken_by}"] * bool(window.broken_by)
        yield from [f"What fixed it: {window.fixed_by}"] * bool(window.fixed_by)
    inferred = [release.version for release in found.releases if not release.ran and release.answer]
    unknown = [release.version for release in found.releases if release.answer is None]
    yield f"Run: {fold_names([release.version for release in found.releases if release.ran], 60)}."
    yield from [f"Inferred from their neighbours: {fold_names(inferred, 12)}."] * bool(inferred)
    yield from [f"Neither run nor inferred: {fold_names(unknown, 12)}."] * bool(unknown)


def _of_explanation(found: Explanation) -> Diagnosis:
    status = f"flaky {found.status}" if found.flaky else found.status
    said = brief(found.detail)
    if found.exit_code == 0:
        said = f"There is no fault here to explain. {said}".strip()
    decision = Decision(_BY_EXIT_CODE[found.exit_code], f"{found.case} on {found.cell}: {status}", (said,))
    sections = (Section(title, blocks) for title, blocks in _explained(found).items() if blocks)
    return Diagnosis("explain", decision, tuple(sections))


def _explained(found: Explanation) -> dict[str, tuple[Block, ...]]:
    summaries = [
        found.optimisation.summary if found.optimisation else "",
        found.platforms.summary if found.platforms else "",
    ]
    rows = [*zip(("Optimizer", "Platforms", "Repeats"), (*summaries, found.repeats), strict=True)]
    rows += [("Note", note) for note in (*(found.bisection.notes if found.bisection else ()), *found.notes)]
    known = tuple(row for row in rows if row[1])
    return {
        "Cause": (Table(("Step", "Finding"), known),) if known else (),
        "Releases": tuple(_windows(found.bisection)) if found.bisection else (),
        "The smallest failing model": tuple(_reduced(found.reduction, found.good)) if found.reduction else (),
        "What to do": tuple(_advice(found)),
    }


def _reduced(reduction: Reduction, good: str) -> Iterator[Block]:
    size = f"{len(reduction.nodes):,} of {counted(reduction.original_nodes, 'node')}"
    yield " ".join(
        [
            f"{size}, found in {counted(reduction.probes, 'probe')}{f' against {good}' if good else ''}.",
            *["A smaller one may exist."] * (not reduction.minimal),
            *["Exposing the intermediate tensors as outputs hides the fault."] * reduction.hidden_by_exposing,
        ]
    )
    yield _drawn(reduction.nodes, reduction.inputs, reduction.outputs)
    if reduction.golden_nodes:
        yield "In the golden model:"
        yield _drawn(reduction.golden_nodes, reduction.inputs, reduction.outputs)


def _drawn(nodes: Sequence[findings.Node], inputs: Mapping[str, str], outputs: Mapping[str, str]) -> Block:
    if not 0 < len(nodes) <= _MAX_DRAWN:
        return f"Its operators: {fold_names([node.op for node in nodes], _MAX_DRAWN) or 'none'}."
    drawn: list[Node] = []
    producers: dict[str, int] = {}
    for node in nodes:
        used = list(dict.fromkeys(filter(None, node.inputs)))
        for name in used:
            if name not in producers:
                producers[name] = len(drawn)
                drawn.append(
                    Node(name, inputs[name], "input")
                    if name in inputs
                    else Node(name, "constant", "constant")
                )
        note = node.name or f"node {node.position}"
        drawn.append(Node(node.op, note, "operator", tuple(producers[name] for name in used)))
        producers |= dict.fromkeys(node.outputs, len(drawn) - 1)
    drawn += [
        Node(name, outputs[name], "output", (producers[name],)) for name in outputs if name in producers
    ]
    return Graph(tuple(drawn))


def _advice(found: Explanation) -> Iterator[Block]:
    for workaround in found.workarounds:
        yield f"{workaround.title} (passed on your model):"
        yield Code(workaround.code)
    if found.bundle:
        checked = " Its repro.py was run, and shows the fault." * found.reproduces
        caution = "It holds weights and activations from your model."
        yield f"A bug report is ready in {found.bundle}.{checked} {caution}"


def _of_qualification(found: Qualification, run: Run) -> Diagnosis:
    if found.newest:
        headline = f"Go: from {found.baseline} to {found.newest.cell}"
    else:
        headline = f"{'No-go' if found.exit_code == 1 else 'Incomplete'}: stay on {found.baseline}"
    candidates = Table(
        ("Candidate", "Decision", "Cases"),
        tuple((each.cell, each.decision, each.summary) for each in found.candidates),
        tuple(_BY_DECISION[each.decision] for each in found.candidates),
    )
    changes = [change for each in found.candidates for change in (*each.changes, *each.within_tolerance)]
    parts = {
        "Candidates": (candidates,),
        "Regressed or unsettled": _changes(changes, ("regressed", "unsettled"), run),
        "Not covered": _gaps(found),
        "Other changes": _changes(changes, ("fixed", "still-failing", "within-tolerance"), run),
    }
    sections = [Section(title, blocks) for title, blocks in parts.items() if blocks]
    for each in found.explanations:
        blocks = (block for part in _explained(each).values() for block in part)
        sections.append(Section(f"Why {each.case} fails on {each.cell}", (brief(each.detail), *blocks)))
    return Diagnosis(
        "qualify",
        Decision(_BY_EXIT_CODE[found.exit_code], headline, (conclusion(found), *not_covered(found))),
        tuple(sections),
        {(change.case, change.cell): (change.change, change.detail) for change in changes},
        _operators(found),
    )


def _changes(changes: list[Change], kinds: Sequence[Kind], run: Run) -> tuple[Block, ...]:
    """One row for each case that changed in one way, on however many cells."""
    cells = {str(cell): cell for cell in run.plan.cells}
    alike: dict[object, list[Change]] = {}
    for change in (change for kind in kinds for change in changes if change.change == kind):
        shown = change.change, change.case, change.before, change.after, brief(change.detail)
        alike.setdefault(shown, []).append(change)
    groups = list(alike.values())[:_MAX_ROWS]
    rows = tuple(
        (
            group[0].case,
            group[0].change.replace("-", " "),
            fold_names(fold_cells((cells[c.cell] for c in group if c.cell in cells), run.plan.cells)),
            " to ".join(dict.fromkeys([group[0].before, group[0].after])),
            brief(group[0].detail),
        )
        for group in groups
    )
    tones = tuple(_KINDS[group[0].change] for group in groups)
    links = tuple((group[0].case, group[0].cell) for group in groups)
    more = [f"And {len(alike) - len(groups):,} more, which --json has."] * (len(alike) > len(groups))
    return (Table(("Case", "Change", "On", "Status", "Detail"), rows, tones, links), *more) if rows else ()


def _gaps(found: Qualification) -> tuple[Block, ...]:
    gaps = [gap for candidate in found.candidates for gap in candidate.not_covered]
    rows = tuple(
        (gap.cell, fold_names(gap.cases) or "all", "yes" if gap.blocking else "no", brief(gap.detail))
        for gap in gaps
    )
    tones = tuple[Tone, ...]("unknown" if gap.blocking else "quiet" for gap in gaps)
    return (Table(("Cell", "Cases", "Blocks", "Why"), rows, tones),) if rows else ()


def _operators(found: Qualification) -> Table | None:
    """A row for each operator and candidate with news. An operator with none gets the newest candidate's."""
    kinds = [kind for kind in _KINDS if any(kind in candidate.counts for candidate in found.candidates)]
    rows = [
        (operator, candidate.cell, counts)
        for candidate in reversed(found.candidates)
        for operator, counts in candidate.operators.items()
        if candidate is found.candidates[-1] or counts.keys() & {"regressed", "unsettled", "fixed"}
    ]
    rows.sort(key=lambda row: ([kind not in row[2] for kind in kinds], row[0]))
    if not rows:
        return None
    return Table(
        ("Operator", "Candidate", *(kind.replace("-", " ").capitalize() for kind in kinds)),
        tuple((name, cell, *(str(counts.get(kind, "")) for kind in kinds)) for name, cell, counts in rows),
        tuple(_KINDS[next(kind for kind in kinds if kind in counts)] for _, _, counts in rows),
    )
