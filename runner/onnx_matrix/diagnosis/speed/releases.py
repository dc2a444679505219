"""Finds, for each measure, the windows of releases that are worse than a baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis import bisection
from onnx_matrix.diagnosis.findings import Bisection, Release, Window
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.speed.slowdown import Slowdown
from onnx_matrix.diagnosis.speed.timings import Timings, is_sound
from onnx_matrix.execution.speed import Comparison
from onnx_matrix.tolerance import SpeedMeasure

_EDGES = ("last_good", "first_bad", "last_bad", "first_fixed")


def bisect(
    prober: Prober,
    cells: Sequence[Cell],
    limits: Mapping[SpeedMeasure, float],
    good: Cell | None = None,
    bad: Cell | None = None,
) -> Bisection:
    """Search `cells` for releases that are worse than `good`, or than the oldest that is sound."""
    baseline = good or oldest_sound(prober, cells) or cells[-1]
    prober.result(baseline)
    timings = Timings(prober, baseline, limits)
    prober.criterion = Slowdown(timings, tuple(limits))
    return search(timings, cells, tuple(limits), good, bad)


def oldest_sound(prober: Prober, cells: Sequence[Cell]) -> Cell | None:
    return next((cell for cell in cells if is_sound(prober.result(cell))), None)


def search(
    timings: Timings,
    cells: Sequence[Cell],
    measures: tuple[SpeedMeasure, ...],
    good: Cell | None = None,
    bad: Cell | None = None,
) -> Bisection:
    """Make one search under the prober's criterion, and read each measure's windows from what it timed."""
    prober = timings.prober
    if timings.obstacle:
        found = replace(bisection.so_far(prober, cells), notes=(f"Nothing was timed. {timings.obstacle}",))
    else:
        found = bisection.bisect(prober, cells, good, bad)
    by_version = {cell.version: cell for cell in cells}
    searched = [by_version[release.version] for release in found.releases]
    releases = []
    for release, cell in zip(found.releases, searched, strict=True):
        releases.append(_with_ratios(release, timings.made.get(cell, Comparison())))
    windows = []
    for measure in measures:
        of_measure = bisection.so_far(prober.judged_by(Slowdown(timings, (measure,))), searched)
        windows += [_with_edge_ratios(window, measure, releases) for window in of_measure.windows]
    return replace(
        found,
        releases=tuple(releases),
        windows=tuple(windows),
        notes=(*found.notes, *_doubts(releases, measures, timings)),
        next_command=_next_command(windows, by_version, timings),
        baseline=timings.baseline.version,
        measures=measures,
    )


def _with_ratios(release: Release, comparison: Comparison) -> Release:
    """Add what was measured. A release that was not timed is never inferred to be good."""
    if not release.ran and release.answer == "good":
        return replace(release, answer=None)
    return replace(release, speed=comparison.ratios, unmeasured=comparison.unmeasured)


def _with_edge_ratios(window: Window, measure: SpeedMeasure, releases: Sequence[Release]) -> Window:
    by_version = {release.version: release.ratio(measure) for release in releases}
    ratios = {}
    for edge in _EDGES:
        if ratio := by_version.get(getattr(window, edge)):
            ratios[edge] = ratio
    return replace(window, measure=measure, ratios=ratios, stretches=())


def _doubts(releases: Sequence[Release], measures: Sequence[SpeedMeasure], timings: Timings) -> list[str]:
    """Return why the releases that count as good do not clear the range."""
    notes = []
    if len(releases) == 1 and not timings.obstacle:
        notes.append(f"The range holds only {releases[0].version}, so nothing was compared.")
    timed = [release for release in releases if release.speed]
    for measure in measures:
        if timed and not all(release.ratio(measure) for release in timed):
            notes.append(f"The {measure} of some releases is unknown; --measure chooses among the measures.")
    good = [release for release in releases if release.answer == "good"]
    if doubtful := [release for release in good if release.status != "pass"]:
        notes.append(
            f"The values of {len(doubtful)} of the releases that are not worse are inconclusive. "
            f"In {doubtful[-1].version}: {doubtful[-1].detail}"
        )
    return notes


def _next_command(windows: Sequence[Window], cells: Mapping[str, Cell], timings: Timings) -> str:
    """Return the command that explains the newest window, and of several the gravest."""
    if not windows:
        return ""
    order = list(cells)

    def urgency(window: Window) -> tuple[int, float]:
        ratio = window.ratios["last_bad"]
        return order.index(window.last_bad), ratio.ratio / ratio.limit

    window = max(windows, key=urgency)
    words = ["--on", cells[window.last_bad], "--good", timings.baseline.version, "--speed"]
    if len({each.measure for each in windows}) > 1:
        words += ["--measure", window.measure]
    return timings.prober.spec.command("explain", *words)
