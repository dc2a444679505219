"""The answer of `explain`."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from onnx_matrix import runtimes
from onnx_matrix.collector.results import Run
from onnx_matrix.diagnosis import findings
from onnx_matrix.diagnosis.findings import Bisection, Explanation, Reduction, Workaround
from onnx_matrix.execution.speed.phrases import ratio_words, times
from onnx_matrix.reports.answers import bisection, common, ratios, searches
from onnx_matrix.reports.document import (
    TONE_OF_EXIT_CODE,
    Block,
    Code,
    Decision,
    Document,
    Graph,
    Node,
    ScreenBlock,
    Section,
    Step,
    Summary,
    Table,
    Text,
)
from onnx_matrix.reports.failure_groups import distinct_failures
from onnx_matrix.reports.formats.as_json import Json
from onnx_matrix.reports.messages import brief
from onnx_matrix.reports.result_view import ResultView
from onnx_matrix.reports.text import counted, distinct, fold_names, shorten

_NO_FAULT = "There is no fault here to explain."
_WHAT_TO_DO = "What to do"
_MAX_DRAWN = 60
_MAX_NAMED = 8


def as_json(explanation: Explanation) -> Json:
    answer: Json = msgspec.to_builtins(explanation)
    reduced = answer.pop("reduction")
    if reduced:
        reduced["ops"] = [node["op"] for node in (*reduced["nodes"], *reduced["inner_nodes"])]
    return answer | {
        "exit_code": explanation.exit_code,
        "windows": answer["bisection"]["windows"] if explanation.bisection else [],
        "optimizers": list(explanation.optimisation.optimizers) if explanation.optimisation else [],
        "bundle": explanation.bundle or None,
        "reduced": reduced,
    }


def document(explanation: Explanation, run: Run) -> Document:
    status = f"flaky {explanation.status}" if explanation.flaky else explanation.status
    detail = brief(explanation.detail)
    if explanation.exit_code == 0:
        detail = f"{_NO_FAULT} {detail}".strip()
    answer = common.make_document(
        "explain",
        ResultView(run),
        summary(explanation),
        Decision(TONE_OF_EXIT_CODE[explanation.exit_code], _headline(explanation, status), (detail,)),
        sections=sections(explanation),
        failure_groups=distinct_failures(run.results),
    )
    return replace(answer, checks=ratios.checks_of(explanation.case, explanation.cell, explanation.speed))


def summary(explanation: Explanation) -> Summary:
    status = explanation.status.upper() if explanation.exit_code == 1 else explanation.status
    tone = TONE_OF_EXIT_CODE[explanation.exit_code]
    opening: list[ScreenBlock] = [Text(_headline(explanation, status), tone=tone)]
    if explanation.detail:
        opening.append(Text(brief(explanation.detail), "detail"))
    if explanation.speed:
        return [opening, [ratios.table_of(explanation.speed)], _steps(explanation)]
    if explanation.repeats:
        return [opening, [Step("Repeats", Text(explanation.repeats)), *_steps(explanation)]]
    return [[*opening, *_steps(explanation)]]


def sections(explanation: Explanation) -> list[Section]:
    """For a report file, give what each step found."""
    parts = []
    if explanation.speed:
        parts.append(Section(f"Against {explanation.good}", (ratios.table_of(explanation.speed),), "speed"))
    if causes := _causes(explanation):
        parts.append(Section("Cause", (Table(("Step", "Finding"), causes),)))
    if explanation.bisection:
        parts.append(Section("Releases", tuple(_release_blocks(explanation.bisection))))
    if explanation.reduction:
        nodes = _nodes(explanation.reduction, explanation.good)
        title = "The smallest model that shows it" if explanation.measure else "The smallest failing model"
        parts.append(Section(title, tuple(_unfold(nodes))))
    advice: list[Block] = []
    for step in _advice(explanation):
        advice += _unfold(step)
    if advice:
        parts.append(Section(_WHAT_TO_DO, tuple(advice)))
    return parts


def _release_blocks(releases: Bisection) -> list[Block]:
    if not releases.baseline:
        return bisection.release_blocks(releases)
    from onnx_matrix.reports.answers import speed_history

    return speed_history.release_blocks(releases)


def _releases_in_brief(releases: Bisection) -> str:
    if not releases.baseline:
        return bisection.in_brief(releases)
    from onnx_matrix.reports.answers import speed_history

    return speed_history.in_brief(releases)


def _headline(explanation: Explanation, status: str) -> str:
    return f"{explanation.case} on {explanation.cell}: {status}"


def _steps(explanation: Explanation) -> list[ScreenBlock]:
    blocks: list[ScreenBlock] = []
    if explanation.status == "pass":
        blocks.append(Text(_NO_FAULT))
    if releases := explanation.bisection:
        links = tuple(Code(window.broken_by) for window in releases.windows if window.broken_by)
        blocks.append(Step("Releases", Text(_releases_in_brief(releases)), links))
    if explanation.platforms:
        blocks.append(Step("Platforms", Text(explanation.platforms.summary)))
    if explanation.optimisation:
        blocks.append(Step("Optimizer", Text(explanation.optimisation.summary)))
    if explanation.session:
        blocks.append(Step("Session", Text(explanation.session)))
    if explanation.account:
        blocks.append(Step("Operators", Text(explanation.account.summary)))
    if explanation.reduction:
        blocks.append(_nodes(explanation.reduction, explanation.good))
    blocks += _advice(explanation)
    for note in (*_notes(explanation), *explanation.case_notes):
        blocks.append(Step("Note", Text(shorten(note, 400))))
    return blocks


def _causes(explanation: Explanation) -> tuple[tuple[str, str], ...]:
    rows = []
    if explanation.optimisation:
        rows.append(("Optimizer", explanation.optimisation.summary))
    if explanation.account:
        rows.append(("Operators", explanation.account.summary))
    if explanation.session:
        rows.append(("Session", explanation.session))
    if explanation.platforms:
        rows.append(("Platforms", explanation.platforms.summary))
    if explanation.repeats:
        rows.append(("Repeats", explanation.repeats))
    rows += [("Note", note) for note in _notes(explanation)]
    return tuple(rows)


def _notes(explanation: Explanation) -> tuple[str, ...]:
    of_releases = explanation.bisection.notes if explanation.bisection else ()
    restamped = (searches.restamping_note(explanation.restamped),) if explanation.restamped else ()
    return (*restamped, *of_releases, *explanation.notes)


def _nodes(reduction: Reduction, good: str) -> Step:
    probes = counted(reduction.probes, "probe")
    count = len(reduction.nodes) + len(reduction.inner_nodes)
    sentence = f"{count} of {reduction.original_nodes:,}, in {probes}"
    if good:
        sentence += f" against {good}"
    if not reduction.minimal:
        sentence += "; it may not be the smallest"
    if not count:
        return Step("Nodes", Text(f"{sentence}. The fault needs only an input that is also an output."))
    blocks: list[Text | Graph] = [_graph(reduction.nodes, reduction)]
    blocks += _places(reduction.nodes, "In")
    blocks += _places(reduction.inner_nodes, "Kept inside")
    if reduction.golden_nodes:
        blocks += [Text("In the golden:"), _graph(reduction.golden_nodes, reduction)]
        blocks += _places(reduction.golden_nodes, "In")
    if ratio := reduction.speed:
        blocks.append(Text(f"Its {ratio.measure} is {ratio_words(ratio)}."))
    if reduction.hidden_by_exposing:
        blocks.append(Text("Exposing the intermediate tensors as outputs hides the fault."))
    return Step("Nodes", Text(f"{sentence}:"), tuple(blocks))


def _places(nodes: Sequence[findings.Node], opening: str) -> list[Text]:
    """Give a sentence for each branch, body or function of the user's model that holds some of the nodes."""
    by_place: dict[str, list[str]] = {}
    for node in nodes:
        if node.inside:
            place = ", in ".join(map(_enclosure, reversed(node.inside)))
            by_place.setdefault(place, []).append(f"{node.op} {_label(node)}")
    return [Text(f"{opening} {place}: {fold_names(names, _MAX_NAMED)}.") for place, names in by_place.items()]


def _enclosure(enclosure: findings.Enclosure) -> str:
    if enclosure.part == "function":
        return f"the call {_label(enclosure)} of function {enclosure.op}"
    part = f"the {enclosure.part}" if enclosure.iteration is None else f"iteration {enclosure.iteration}"
    return f"{part} of {enclosure.op} {_label(enclosure)}"


def _label(node: findings.Node | findings.Enclosure) -> str:
    return f"'{node.name}'" if node.name else f"(node {node.position})"


def _graph(operators: Sequence[findings.Node], reduction: Reduction) -> Graph:
    """Join the operators by their tensors, and add the inputs, constants and outputs."""
    nodes: list[Node] = []
    producers: dict[str, int] = {}
    for operator in operators:
        inputs = distinct(name for name in operator.inputs if name)
        for name in inputs:
            if name not in producers:
                producers[name] = len(nodes)
                nodes.append(_source_node(name, reduction))
        sources = tuple(producers[name] for name in inputs)
        for name in operator.outputs:
            producers[name] = len(nodes)
        note = operator.name or f"node {operator.position}, which makes {', '.join(operator.outputs)}"
        nodes.append(Node(operator.op, note, "operator", sources))
    for name, description in reduction.outputs.items():
        if name in producers:
            nodes.append(Node(name, description, "output", (producers[name],)))
    return Graph(tuple(nodes))


def _source_node(name: str, reduction: Reduction) -> Node:
    if name in reduction.inputs:
        return Node(name, reduction.inputs[name], "input")
    return Node(name, "constant", "constant")


def _advice(explanation: Explanation) -> list[Step]:
    steps: list[Step] = []
    for workaround in explanation.workarounds:
        label = "" if steps else _WHAT_TO_DO
        steps.append(
            Step(
                label,
                Text(f"{workaround.title} ({_proof(workaround, explanation)}):"),
                (Code(workaround.code),),
            )
        )
    if explanation.bundle:
        steps.append(
            Step("Bundle", Text(explanation.bundle, "line"), (Text(_about_the_bundle(explanation)),))
        )
    return steps


def _proof(workaround: Workaround, explanation: Explanation) -> str:
    """Say that a workaround passed. For speed, give its ratio, and any measure that it does not clear."""
    clauses = ["passed on your model"]
    for ratio in workaround.speed:
        if ratio.measure == explanation.measure:
            clauses.insert(1, f"{ratio.measure} {times(ratio.ratio)}")
        elif ratio.change in ("worse", "unsettled"):
            clauses.append(f"but {ratio.measure} is {ratio.change} at {times(ratio.ratio)}")
    return ", ".join(clauses)


def _about_the_bundle(explanation: Explanation) -> str:
    is_pair = explanation.reduction is not None and bool(explanation.reduction.golden_nodes)
    sentences = []
    script = runtimes.RUNTIMES[explanation.cell.partition("@")[0]].script_name
    good = "the golden model" if is_pair else explanation.good
    if explanation.reproduces and explanation.measure:
        sentences.append("Its repro.py prints the ratio, and each side of it was run on its cell.")
    elif explanation.reproduces and good:
        sentences.append(f"Its {script} was run: it fails on {explanation.cell} and passes on {good}.")
    elif explanation.reproduces:
        sentences.append(f"Its {script} was run: it fails on {explanation.cell}.")
    if is_pair:
        sentences.append("The difference is in the files, so issue.md is for whoever made the copy.")
    elif explanation.reproduces and explanation.exit_code == 1 and not explanation.doubts:
        sentences.append("issue.md is ready to file.")
    else:
        sentences.append("issue.md is a draft: check it before you file it.")
        sentences += [shorten(doubt, 400) for doubt in explanation.doubts]
    sentences.append("The bundle holds weights and activations from your model.")
    return " ".join(sentences)


def _unfold(step: Step) -> list[Block]:
    """Turn a step into the blocks of a section, whose title may stand for its label."""
    is_labelled = step.label not in ("", _WHAT_TO_DO)
    blocks: list[Block] = [Text(f"{step.label}: {step.text.words}") if is_labelled else step.text]
    for block in step.more:
        blocks.append(_drawable(block) if isinstance(block, Graph) else block)
    return blocks


def _drawable(graph: Graph) -> Graph | Text:
    """Return the graph, or a list of its operators where it has too many to draw."""
    operators = [node.label for node in graph.nodes if node.kind == "operator"]
    if 0 < len(operators) <= _MAX_DRAWN:
        return graph
    return Text(f"Its operators: {fold_names(operators, _MAX_DRAWN) or 'none'}.")
