"""An explanation on one screen, and in JSON."""

from collections.abc import Sequence

import msgspec

from onnx_matrix.diagnosis.findings import Bisection, Explanation, Node, Reduction
from onnx_matrix.reports.formats.as_json import Json
from onnx_matrix.reports.text import Screen, clean, counted, shorten

_INDENT = " " * 12
_MAX_NODES = 9


def as_json(found: Explanation) -> Json:
    answer: Json = msgspec.to_builtins(found)
    reduction = answer.pop("reduction")
    return answer | {
        "exit_code": found.exit_code,
        "windows": answer["bisection"]["windows"] if found.bisection else [],
        "optimizers": list(found.optimisation.optimizers) if found.optimisation else [],
        "bundle": found.bundle or None,
        "reduced": reduction and reduction | {"ops": [node["op"] for node in reduction["nodes"]]},
    }


def render(found: Explanation, screen: Screen) -> str:
    def row(label: str, text: str) -> str:
        return screen.paint(f"{label:<12}", "bold") + screen.wrap(text, _INDENT)[len(_INDENT) :]

    word = found.status.upper() if found.exit_code == 1 else found.status
    title = screen.wrap(f"{found.case} on {found.cell}: {word}")
    lines = [screen.paint(title, {0: "green", 1: "alarm", 3: "yellow"}[found.exit_code])]
    lines += [screen.wrap(shorten(found.detail, 400), "  ")] if found.detail else []
    lines += ["", row("Repeats", found.repeats)] if found.repeats else []
    if found.status == "pass":
        lines.append("There is no fault here to explain.")
    if found.bisection:
        lines.append(row("Releases", _releases(found.bisection)))
        lines += [f"  {window.broken_by}" for window in found.bisection.windows if window.broken_by]
    lines += [row("Platforms", found.platforms.summary)] if found.platforms else []
    lines += [row("Optimizer", found.optimisation.summary)] if found.optimisation else []
    if reduction := found.reduction:
        lines += [row("Nodes", _reduced(reduction, found.good)), *_nodes(reduction.nodes, screen)]
        if reduction.golden_nodes:
            lines += [f"{_INDENT}In the golden:", *_nodes(reduction.golden_nodes, screen)]
        if reduction.hidden_by_exposing:
            lines.append(
                screen.wrap("Exposing the intermediate tensors as outputs hides the fault.", _INDENT)
            )
    for number, workaround in enumerate(found.workarounds):
        lines.append(row("" if number else "What to do", f"{workaround.title} (passed on your model):"))
        lines += [f"  {line}" for line in workaround.code.splitlines()]
    if found.bundle:
        other = "the golden model" if found.reduction and found.reduction.golden_nodes else found.good
        checked = f"Its repro.py was run: it fails on {found.cell} and passes on {other}. " * found.reproduces
        lines.append(screen.paint(f"{'Bundle':<12}", "bold") + clean(found.bundle))
        advice = f"{_use_of_the_report(found)} The bundle holds weights and activations from your model."
        lines.append(screen.wrap(checked + advice, _INDENT))
    notes = (*(found.bisection.notes if found.bisection else ()), *found.notes, *found.case_notes)
    return "\n".join([*lines, *(row("Note", shorten(note, 400)) for note in notes)])


def _use_of_the_report(found: Explanation) -> str:
    if found.reduction and found.reduction.golden_nodes:
        return "The difference is in the files, so issue.md is for whoever made the copy."
    sure = found.reproduces and found.exit_code == 1
    return "issue.md is ready to file." if sure else "issue.md is a draft: check it before you file it."


def _releases(found: Bisection) -> str:
    if found.flaky:
        return f"Flaky: the verdict on {', '.join(found.flaky)} changes from run to run."
    sentences = []
    for window in found.windows:
        bad = (
            window.first_bad
            if window.first_bad == window.last_bad
            else f"{window.first_bad} to {window.last_bad}"
        )
        start = f"last good {window.last_good}" if window.last_good else "no older one is known to pass"
        end = f"fixed in {window.first_fixed}" if window.first_fixed else "no fix found"
        sentences.append(f"{bad} fail{'s' * (window.first_bad == window.last_bad)}; {start}, {end}.")
        sentences += [f"{counted(len(window.skipped), 'release')} beside them could not be judged."] * bool(
            window.skipped
        )
        if len({stretch.status for stretch in window.stretches}) > 1:
            sentences.append(
                f"The failure changes: {', '.join(f'{s.status} from {s.first}' for s in window.stretches)}."
            )
    return " ".join([*sentences, f"Ran {found.probes} of {len(found.releases)}."])


def _reduced(reduction: Reduction, good: str) -> str:
    size = f"{len(reduction.nodes)} of {reduction.original_nodes:,}, in {counted(reduction.probes, 'probe')}"
    return f"{size} against {good}{'' if reduction.minimal else '; it may not be the smallest'}:"


def _nodes(nodes: Sequence[Node], screen: Screen) -> list[str]:
    shown = nodes[:_MAX_NODES]
    width = max(len(node.op) for node in shown)
    lines = []
    for node in shown:
        name = node.name or f"node {node.position}, which makes {', '.join(node.outputs)}"
        lines.append(shorten(clean(f"{_INDENT}  {node.op:<{width}}  {name}"), screen.width))
    return lines + [f"{_INDENT}  and {len(nodes) - len(shown):,} more"] * (len(nodes) > len(shown))
