"""Searches a line of releases. Pure: releases are positions, and a probe is a function."""

from collections.abc import Callable, Hashable, Mapping
from itertools import groupby, pairwise

from onnx_matrix.diagnosis.findings import Answer
from onnx_matrix.record import Record

Probe = Callable[[int], Answer]


class Edges(Record):
    last_good: int | None
    first_bad: int
    last_bad: int
    first_fixed: int | None


def close_in(probe: Probe, good: int, bad: int) -> None:
    """Probe until only releases that cannot be judged lie between a good one and a bad one."""
    # Invariant: `between` holds the unprobed releases, in order from the good end to the bad end.
    between = _positions_between(good, bad)
    while between:
        middle = len(between) // 2
        answer = probe(between[middle])
        if answer == "good":
            between = between[middle + 1 :]
        elif answer == "bad":
            between = between[:middle]
        else:
            del between[middle]


def spread_from(probe: Probe, bad: int, count: int) -> None:
    """Find both edges of the window around a bad release, among `count` releases."""
    _find_edge(probe, bad, end=0)
    _find_edge(probe, bad, end=count - 1)


def _find_edge(probe: Probe, bad: int, end: int) -> None:
    """Step from a bad release towards `end` until one is good. Steps double, so a near edge is cheap."""
    position = bad
    step = 1
    while position != end:
        position = min(position + step, end) if position < end else max(position - step, end)
        answer = probe(position)
        if answer == "good":
            close_in(probe, position, bad)
            return
        if answer == "bad":
            bad = position
        step *= 2
    _find_first_unjudged(probe, bad, end)


def _find_first_unjudged(probe: Probe, bad: int, end: int) -> None:
    """Find where the releases that cannot be judged begin, in a range that ends in such, as old ones do."""
    between = _positions_between(bad, end)
    while between:
        middle = len(between) // 2
        answer = probe(between[middle])
        if answer == "good":
            close_in(probe, between[middle], bad)
            return
        if answer == "bad":
            bad = between[middle]
            between = between[middle + 1 :]
        else:
            between = between[:middle]


def look_between(probe: Probe, kind: Callable[[int], Hashable], known: Mapping[int, Answer]) -> None:
    """Find each place inside a window where the kind of failure changes, since good releases may lie there.

    `kind` tells how a bad release fails. A release that cannot be judged counts as a change too.
    """
    answers = dict(known)

    def ask(position: int) -> Answer:
        if position not in answers:
            answers[position] = probe(position)
        return answers[position]

    while change := _unsearched_change(answers, kind):
        ask(sum(change) // 2)
        close_edges(ask, answers)


def close_edges(probe: Probe, known: Mapping[int, Answer]) -> None:
    """Close in on each edge of each window that the known answers show."""
    for edges in windows(known):
        if edges.last_good is not None:
            close_in(probe, edges.last_good, edges.first_bad)
        if edges.first_fixed is not None:
            close_in(probe, edges.first_fixed, edges.last_bad)


def _unsearched_change(
    answers: Mapping[int, Answer], kind: Callable[[int], Hashable]
) -> tuple[int, int] | None:
    """Return two releases with only unprobed ones between, one of them bad and the other unlike it."""
    for older, newer in pairwise(sorted(answers)):
        if newer - older == 1 or "bad" not in (answers[older], answers[newer]):
            continue
        if answers[older] != answers[newer] or kind(older) != kind(newer):
            return older, newer
    return None


def _positions_between(start: int, end: int) -> list[int]:
    """Return the positions from `start` to `end`, without those two."""
    step = 1 if start < end else -1
    return list(range(start + step, end, step))


def windows(answers: Mapping[int, Answer]) -> list[Edges]:
    """Return the runs of bad releases among those that were judged."""
    judged = sorted(position for position, answer in answers.items() if answer != "skipped")
    runs = [list(run) for _, run in groupby(judged, lambda position: answers[position])]
    edges = []
    for number, run in enumerate(runs):
        if answers[run[0]] == "bad":
            last_good = runs[number - 1][-1] if number > 0 else None
            first_fixed = runs[number + 1][0] if number + 1 < len(runs) else None
            edges.append(Edges(last_good, run[0], run[-1], first_fixed))
    return edges


def inferred(answers: Mapping[int, Answer], position: int) -> Answer | None:
    """Return the answer for a release that was not run, if the judged ones on both sides agree."""
    judged = [other for other, answer in answers.items() if answer != "skipped"]
    before = max((other for other in judged if other < position), default=None)
    after = min((other for other in judged if other > position), default=None)
    if before is None or after is None or answers[before] != answers[after]:
        return None
    return answers[before]
