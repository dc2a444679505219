"""Searching a line of releases. Pure: releases are positions, and a probe is a function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import groupby

from onnx_matrix.diagnosis.findings import Answer

Probe = Callable[[int], Answer]


@dataclass(frozen=True)
class Edges:
    last_good: int | None
    first_bad: int
    last_bad: int
    first_fixed: int | None


def close_in(probe: Probe, good: int, bad: int) -> None:
    """Probe until only releases that cannot be judged lie between a good one and a bad one."""
    # Invariant: `between` holds the unprobed releases, in order from the good end to the bad end.
    between = list(range(good, bad, 1 if good < bad else -1))[1:]
    while between:
        middle = len(between) // 2
        answer = probe(between[middle])
        before, after = between[:middle], between[middle + 1 :]
        between = {"good": after, "bad": before, "skipped": before + after}[answer]


def spread_from(probe: Probe, bad: int, count: int) -> None:
    """Find both edges of the window around a bad release. Steps double, so a near edge is cheap."""
    for direction, end in ((-1, 0), (1, count - 1)):
        last_bad, step, at = bad, 1, bad
        while at != end:
            at = min(max(at + direction * step, 0), count - 1)
            answer = probe(at)
            if answer == "good":
                close_in(probe, at, last_bad)
                break
            last_bad, step = at if answer == "bad" else last_bad, step * 2
        else:
            _towards_the_unjudged(probe, last_bad, end)


def _towards_the_unjudged(probe: Probe, bad: int, end: int) -> None:
    """The range ends in releases that cannot be judged, as old ones often cannot. Find where they begin."""
    between = list(range(bad, end, 1 if bad < end else -1))[1:]
    while between:
        middle = len(between) // 2
        answer = probe(between[middle])
        if answer == "good":
            close_in(probe, between[middle], bad)
            return
        if answer == "bad":
            bad = between[middle]
        between = between[middle + 1 :] if answer == "bad" else between[:middle]


def windows(answers: Mapping[int, Answer]) -> list[Edges]:
    """Runs of bad releases among those that were judged."""
    judged = sorted(position for position, answer in answers.items() if answer != "skipped")
    runs = [list(run) for _, run in groupby(judged, answers.__getitem__)]
    return [
        Edges(runs[n - 1][-1] if n else None, run[0], run[-1], runs[n + 1][0] if n + 1 < len(runs) else None)
        for n, run in enumerate(runs)
        if answers[run[0]] == "bad"
    ]


def inferred(answers: Mapping[int, Answer], position: int) -> Answer | None:
    """What a release that was not run is taken to be: the same as the judged ones on both sides."""
    judged = [at for at, answer in answers.items() if answer != "skipped"]
    before = max((at for at in judged if at < position), default=None)
    after = min((at for at in judged if at > position), default=None)
    if before is None or after is None or answers[before] != answers[after]:
        return None
    return answers[before]
