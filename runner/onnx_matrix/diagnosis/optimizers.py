"""Which optimisation level, and which optimizers, a fault needs."""

import re
from collections.abc import Sequence

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.findings import Optimisation
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.search.subsets import smallest_set
from onnx_matrix.execution import Request

# These only hold rules. Naming one is true but of little use, so they are the last resort.
_UMBRELLA = re.compile(r".*RuleBased.*")


class _NoAnswer(Exception):
    """A run did not take place, and a search that went on without it would blame the wrong names."""


def lower_levels(cell: Cell) -> list[Cell]:
    """The cell at each level below its own, lowest first."""
    levels = runtimes.RUNTIMES[cell.runtime].levels
    own = runtimes.resolved_options(cell).get("opt")
    return [
        cell.with_options(opt=level) for level in (levels[: levels.index(own)] if own in levels else levels)
    ]


def without(cell: Cell, names: Sequence[str]) -> Cell:
    already = (cell.option("disable") or "").split("+")
    return cell.with_options(disable="+".join(sorted({*filter(None, already), *names})))


def find_optimizers(prober: Prober, cell: Cell) -> Optimisation | None:
    """None for a runtime that has no levels."""
    runtime = runtimes.RUNTIMES[cell.runtime]
    if not runtime.levels:
        return None
    lowest = next((lower for lower in lower_levels(cell) if prober.ask(lower) == "bad"), cell)
    level = runtimes.resolved_options(lowest).get("opt", runtime.levels[-1])
    if level == runtime.levels[0]:
        # A few transformers run even then, so this does not prove a fault in a kernel.
        off = "with optimisation off" if level == "disable" else f"at the lowest level, opt={level}"
        there, here = prober.seen[lowest], prober.seen[cell]
        otherwise = f", but in another way ({there.status})" * (there.outcome.state != here.outcome.state)
        return Optimisation(f"It {'also ' * (lowest != cell)}fails {off}{otherwise}.", level)
    if not any(prober.is_clear(lower, cell) for lower in lower_levels(lowest)):
        return Optimisation(f"It fails at opt={level}; no lower level could be judged.", level)
    since = f"It fails from opt={level} up." if level in runtime.levels else f"It fails only at opt={level}."
    if runtime.disabling is None:
        return Optimisation(since, level)
    try:
        names = _culprits(prober, cell)
    except OutOfTime:
        return Optimisation(f"{since} The time budget ended before an optimizer was named.", level)
    except _NoAnswer as cause:
        return Optimisation(f"{since} No optimizer could be named: {cause}", level)
    if not names:
        return Optimisation(
            f"{since} Switching off every optimizer that can be named does not cure it.", level
        )
    cure = "switching it off cures it" if len(names) == 1 else "only switching off all of them cures it"
    return Optimisation(f"{' and '.join(names)}: {cure}. {since}", level, names)


def _culprits(prober: Prober, cell: Cell) -> tuple[str, ...]:
    case = prober.spec.case
    asked = prober.checker.run([Request(cell, case, ask="optimizers")])[0]
    if asked.state != "ok":
        raise _NoAnswer(asked.detail)
    listed = asked.answer
    fired, logged = listed.get("fired", []), listed.get("logged", [])
    rules = [name for name in listed.get("others", []) if name not in logged]
    # Rules are the most specific. Of the transformers, one that fired late did the damage; an early one,
    # such as constant folding, only made way for it.
    names = [
        name for name in dict.fromkeys([*rules, *reversed(fired), *logged]) if re.fullmatch(r"\w+", name)
    ]
    specific = [name for name in names if not _UMBRELLA.fullmatch(name)]

    def cures(chosen: frozenset[str]) -> bool:
        result = prober.results([without(cell, list(chosen))])[0]
        if result.status == "unavailable":
            raise _NoAnswer(result.verdict.detail)
        return prober.is_clear(result.cell, cell)

    # Switching off everything can break a model that needs one transformer, so narrower pools follow.
    pools = (specific, [name for name in specific if name in rules or name in fired], names, fired)
    pool = next((pool for pool in pools if pool and cures(frozenset(pool))), None)
    return tuple(sorted(smallest_set(cures, pool))) if pool else ()
