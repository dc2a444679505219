"""Finds which optimisation level, and which optimizers, a fault needs."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.findings import Optimisation
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.search.subsets import smallest_set
from onnx_matrix.execution import Request

# These only hold rules. Naming one is true but of little use, so they are the last resort.
_UMBRELLA = re.compile(r".*RuleBased.*")


class Words(NamedTuple):
    """What a summary says of a cell with the fault, and of a change that ends it."""

    fails: str
    cures: str


_OF_A_FAILURE = Words("fails", "cures it")


class _NoAnswer(Exception):
    """A run did not take place, and a search that went on without it would blame the wrong names."""


def lower_levels(cell: Cell) -> list[Cell]:
    """Return the cell at each level below its own, lowest first."""
    levels = runtimes.RUNTIMES[cell.runtime].levels
    own = runtimes.resolved_options(cell).get("opt")
    if own in levels:
        levels = levels[: levels.index(own)]
    return [cell.with_options(opt=level) for level in levels]


def disabled_in(cell: Cell) -> list[str]:
    """Return the optimizers that the cell switches off."""
    return [name for name in (cell.option("disable") or "").split("+") if name]


def without(cell: Cell, names: Iterable[str]) -> Cell:
    """Return the cell with these optimizers switched off too."""
    return cell.with_options(disable="+".join(sorted({*disabled_in(cell), *names})))


def find_optimizers(
    prober: Prober, cell: Cell, words: Words = _OF_A_FAILURE, unlikely: re.Pattern[str] | None = None
) -> Optimisation | None:
    """Find the lowest level that fails, and the optimizers at fault. None if the runtime has no levels.

    Where any of several would cure it, a name that `unlikely` finds is the last to be blamed.
    """
    runtime = runtimes.RUNTIMES[cell.runtime]
    if not runtime.levels:
        return None
    lowest = next((lower for lower in lower_levels(cell) if prober.ask(lower) == "bad"), cell)
    level = runtimes.resolved_options(lowest).get("opt", runtime.levels[-1])
    if level == runtime.levels[0]:
        return Optimisation(
            _fails_at_lowest_level(prober.seen[lowest], prober.seen[cell], level, words), level
        )
    if not any(prober.is_clear(lower, cell) for lower in lower_levels(lowest)):
        return Optimisation(f"It {words.fails} at opt={level}; no lower level could be judged.", level)
    where = f"from opt={level} up" if level in runtime.levels else f"only at opt={level}"
    since = f"It {words.fails} {where}."
    if runtime.disabling is None:
        return Optimisation(since, level)
    try:
        names = _culprits(prober, cell, unlikely)
    except OutOfTime:
        return Optimisation(f"{since} The time budget ended before an optimizer was named.", level)
    except _NoAnswer as cause:
        return Optimisation(f"{since} No optimizer could be named: {cause}", level)
    if not names:
        return Optimisation(
            f"{since} Switching off every optimizer that can be named does not cure it.", level
        )
    cure = "switching it off" if len(names) == 1 else "only switching off all of them"
    return Optimisation(f"{' and '.join(names)}: {cure} {words.cures}. {since}", level, names)


def _fails_at_lowest_level(lowest: Result, own: Result, level: str, words: Words) -> str:
    # A few transformers run even then, so this does not prove a fault in a kernel.
    sentence = f"It {words.fails}" if lowest.cell == own.cell else f"It also {words.fails}"
    sentence += " with optimisation off" if level == "disable" else f" at the lowest level, opt={level}"
    if lowest.outcome.state != own.outcome.state:
        sentence += f", but in another way ({lowest.status})"
    return f"{sentence}."


def _culprits(prober: Prober, cell: Cell, unlikely: re.Pattern[str] | None) -> tuple[str, ...]:
    """Return the fewest optimizers that must be switched off to cure the fault, if any do."""
    case = prober.case_for(cell)
    listing = prober.checker.run_requests([Request(cell, case, kind="optimizers")])[0]
    if listing.state in ("crash", "timeout"):
        # Off Linux the fault ends the listing too. Unoptimised, it still names the classes in the binary.
        lowest = lower_levels(cell)[0]
        listing = prober.checker.run_requests([Request(lowest, case, kind="optimizers")])[0]
    if listing.state != "ok":
        raise _NoAnswer(listing.detail)

    def cures(chosen: frozenset[str]) -> bool:
        result = prober.result(without(cell, chosen))
        if result.status == "unavailable":
            raise _NoAnswer(result.verdict.detail)
        return prober.is_clear(result.cell, cell)

    for pool in _pools(listing.answer):
        if unlikely:
            pool.sort(key=lambda name: bool(unlikely.search(name)))
        if pool and cures(frozenset(pool)):
            return tuple(sorted(smallest_set(cures, pool)))
    return ()


def _pools(listing: dict[str, list[str]]) -> list[list[str]]:
    """Return the groups of optimizers to search in turn, each with the likeliest culprit first."""
    fired = listing.get("fired", [])
    logged = listing.get("logged", [])
    rules = [name for name in listing.get("others", []) if name not in logged]
    # Rules are the most specific. Of the transformers, one that fired late did the damage; an early one,
    # such as constant folding, only made way for it.
    likeliest_first = dict.fromkeys([*rules, *reversed(fired), *logged])
    names = [name for name in likeliest_first if re.fullmatch(r"\w+", name)]
    specific = [name for name in names if not _UMBRELLA.fullmatch(name)]
    # Switching off everything can break a model that needs one transformer, so narrower pools follow.
    narrower = [name for name in specific if name in rules or name in fired]
    return [specific, narrower, names, fired]
