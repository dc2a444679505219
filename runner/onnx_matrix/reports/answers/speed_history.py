"""The answer of `bisect --speed`, and the same part of that of `explain --speed`."""

from dataclasses import replace

from onnx_matrix.collector.results import Run
from onnx_matrix.diagnosis.findings import Bisection, Release, Window
from onnx_matrix.execution.speed import Ratio
from onnx_matrix.execution.speed.phrases import interval, ratio_words, times
from onnx_matrix.judging import FAILING
from onnx_matrix.reports.answers import common, ratios, searches
from onnx_matrix.reports.document import (
    TONE_OF_EXIT_CODE,
    Block,
    Check,
    Code,
    Decision,
    Document,
    Facts,
    Plot,
    Plots,
    Point,
    ScreenBlock,
    Section,
    Summary,
    Table,
    Text,
    Tone,
)
from onnx_matrix.reports.failure_groups import distinct_failures
from onnx_matrix.reports.result_view import ResultView, worst
from onnx_matrix.reports.text import counted, fold_names, shorten
from onnx_matrix.tolerance import SPEED_LIMITS, SpeedMeasure
from onnx_matrix.versions import span

_MAX_VERSIONS = 12
_MAX_IN_HEADLINE = 3
_LINK_VERBS = {"broke": "got worse", "fixed": "was fixed"}


def document(bisection: Bisection, run: Run) -> Document:
    lines = (_scope(bisection), *map(_in_a_sentence, bisection.windows), *_gaps(bisection), *bisection.notes)
    blocks = release_blocks(bisection)
    if bisection.next_command:
        blocks += [Text("To find the cause:"), Code(bisection.next_command)]
    answer = common.make_document(
        "bisect",
        ResultView(run),
        summary(bisection),
        Decision(TONE_OF_EXIT_CODE[bisection.exit_code], _headline(bisection), lines),
        sections=[Section("Releases", tuple(blocks))],
        failure_groups=distinct_failures(run.results),
    )
    return replace(answer, checks=_checks(bisection))


def summary(bisection: Bisection) -> Summary:
    paragraphs: Summary = [[Text(_scope(bisection))]]
    if _timed(bisection):
        paragraphs.append([_screen_table(bisection)])
    if bisection.flaky or not bisection.windows:
        paragraphs.append([Text(f"{_headline(bisection)}.")])
    paragraphs += [_window(window, bisection) for window in bisection.windows]
    notes = [*_gaps(bisection), *bisection.notes, *bisection.case_notes]
    ending: list[ScreenBlock] = [Text(shorten(note, 400)) for note in notes]
    if bisection.next_command:
        ending.append(common.next_step(bisection.next_command))
    return [*paragraphs, ending]


def in_brief(bisection: Bisection) -> str:
    """Give the windows in a few sentences."""
    sentences = []
    for window in bisection.windows:
        start = f"last good {window.last_good}" if window.last_good else "no older one is known to be good"
        sentences.append(f"Worse in {_span(window)}; {start}, {searches.fix(window)}.")
        if unknown := len(window.skipped) + len(window.not_run):
            sentences.append(f"{counted(unknown, 'release')} beside them could not be placed.")
    sentences.append(f"Timed {len(_timed(bisection)) + 1} of {len(bisection.releases)}.")
    return " ".join(sentences)


def release_blocks(bisection: Bisection) -> list[Block]:
    """For a report file, give the plots, the windows, and each ratio with its interval."""
    if not _timed(bisection):
        return [Text("No release was timed.")]
    blocks: list[Block] = [Plots(tuple(_plot(bisection, measure) for measure in _measures(bisection)))]
    if bisection.windows:
        blocks.append(_window_table(bisection))
    for window in bisection.windows:
        blocks += [
            replace(link, label=f"Where the {window.measure} {_LINK_VERBS[link.label]}")
            for link in searches.links(window)
        ]
    return [*blocks, _full_table(bisection)]


def _timed(bisection: Bisection) -> list[Release]:
    return [release for release in bisection.releases if release.speed]


def _measures(bisection: Bisection) -> list[SpeedMeasure]:
    """Return the measures that some release has. An explanation takes more than it searches for."""
    taken = {ratio.measure for release in bisection.releases for ratio in release.speed}
    return [name for name in SPEED_LIMITS if name in taken]


def _headline(bisection: Bisection) -> str:
    if bisection.flaky:
        return f"Flaky: the values of {fold_names(bisection.flaky)} change from run to run"
    if bisection.windows:
        spans = [f"{window.measure} in {_span(window)}" for window in bisection.windows]
        return f"Worse than {bisection.baseline}: {fold_names(spans, _MAX_IN_HEADLINE)}"
    if bisection.exit_code == 0:
        return f"No release that runs the model is worse than {bisection.baseline}"
    return "Could not tell"


def _span(window: Window) -> str:
    return span(window.first_bad, window.last_bad)


def _in_a_sentence(window: Window) -> str:
    first = ratio_words(window.ratios["first_bad"])
    return f"The {window.measure} of {window.first_bad} is {first}; {searches.fix(window)}."


def _scope(bisection: Bisection) -> str:
    releases = bisection.releases
    searched = f"{bisection.case} on {bisection.series}, {span(releases[0].version, releases[-1].version)}"
    others = counted(len(releases) - 1, "other release")
    return f"{searched}: timed {len(_timed(bisection))} of {others} against {bisection.baseline}."


def _gaps(bisection: Bisection) -> list[str]:
    """Return the sentences that name the releases which are not known to be good, and why."""
    versions_by_label: dict[tuple[str, str], list[str]] = {}
    for release in bisection.releases:
        for key in _gap_labels(release):
            versions_by_label.setdefault(key, []).append(release.version)
    sentences = []
    for (label, remark), names in versions_by_label.items():
        sentences.append(f"{label}: {fold_names(names, _MAX_VERSIONS)}. {remark}".strip())
    for release in bisection.releases:
        if any(ratio.is_slight for ratio in release.speed):
            sentences.append(ratios.ABOUT_SLIGHT)
            break
    return [*sentences, *searches.adjustments(bisection)]


def _gap_labels(release: Release) -> list[tuple[str, str]]:
    """Return a label and a remark for each thing that is wrong with a release, or unknown of it."""
    if not release.ran:
        return [("Not timed", "")]
    labels = []
    if release.status == "mismatch":
        labels.append(
            ("Wrong values, so never taken as good", "Without --speed, bisect finds those windows.")
        )
    elif release.status not in ("pass", "inconclusive"):
        labels.append((f"Not judged ({release.status})", ""))
    for ratio in release.speed:
        if ratio.change == "unsettled":
            labels.append((f"Unsettled in {ratio.measure}", "The limit is inside the interval."))
    labels += [("Not measured", unmeasured.detail) for unmeasured in release.unmeasured]
    return list(dict.fromkeys(labels))


def _is_no_gain(release: Release, ratio: Ratio) -> bool:
    return ratio.change == "better" and release.status != "pass"


def _word(release: Release, ratio: Ratio) -> str:
    if _is_no_gain(release, ratio):
        return ratios.NO_GAIN
    return "slight" if ratio.is_slight else ratio.change


def _tone(release: Release, ratio: Ratio) -> Tone:
    if _is_no_gain(release, ratio) or (release.status in FAILING and ratio.change == "same"):
        return "known"
    return ratios.TONES[ratio.change]


def _listed(bisection: Bisection) -> list[Release]:
    return [each for each in bisection.releases if each.speed or each.version == bisection.baseline]


def _screen_table(bisection: Bisection) -> Table:
    measures = _measures(bisection)
    rows = []
    for release in _listed(bisection):
        entries = [_brief_entry(release, measure, bisection.baseline) for measure in measures]
        rows.append((release.version, *entries, release.status.replace("mismatch", "WRONG")))
    return Table(("", *measures, "values"), tuple(rows))


def _brief_entry(release: Release, measure: SpeedMeasure, baseline: str) -> str:
    ratio = release.ratio(measure)
    if ratio is None:
        return "baseline" if release.version == baseline else "unknown"
    word = _word(release, ratio)
    shown = {"same": "", "worse": "WORSE"}.get(word, word)
    return f"{shown} {times(ratio.ratio)}".strip()


def _full_table(bisection: Bisection) -> Table:
    measures = _measures(bisection)
    rows = []
    tones = []
    for release in _listed(bisection):
        entries = [_full_entry(release, measure, bisection.baseline) for measure in measures]
        rows.append((release.version, *entries, release.status))
        tones.append(worst(["quiet", *(_tone(release, ratio) for ratio in release.speed)]))
    return Table(("Release", *map(str.capitalize, measures), "Values"), tuple(rows), tuple(tones))


def _full_entry(release: Release, measure: SpeedMeasure, baseline: str) -> str:
    ratio = release.ratio(measure)
    if ratio is None:
        return _brief_entry(release, measure, baseline)
    return f"{times(ratio.ratio)} ({interval(ratio)}), {_word(release, ratio)}"


def _window(window: Window, bisection: Bisection) -> list[ScreenBlock]:
    blocks: list[ScreenBlock] = [Text(f"Worse {window.measure}", "heading"), Facts(_edges(window, bisection))]
    return blocks + [Code(f"{link.label}: {link.url}") for link in searches.links(window)]


def _window_table(bisection: Bisection) -> Table:
    rows = []
    for window in bisection.windows:
        edges = _edges(window, bisection, is_brief=True)
        rows.append((str(window.measure), *edges.values()))
    return Table(("Worse in", *map(str.capitalize, edges)), tuple(rows))


def _edges(window: Window, bisection: Bisection, is_brief: bool = False) -> dict[str, str]:
    """Name each edge, with its ratio to the baseline."""
    edges = searches.edges(window, bisection)
    for name, text in edges.items():
        if ratio := window.ratios.get(name.replace(" ", "_")):
            edges[name] = f"{text}: {times(ratio.ratio) if is_brief else ratio_words(ratio)}"
        elif text == bisection.baseline:
            edges[name] = f"{text}: the baseline"
    return edges


def _plot(bisection: Bisection, measure: SpeedMeasure) -> Plot:
    points = []
    limit = SPEED_LIMITS[measure]
    for release in bisection.releases:
        if ratio := release.ratio(measure):
            limit = ratio.limit
            points.append(ratios.point(release.version, ratio, _tone(release, ratio), _word(release, ratio)))
        elif release.version == bisection.baseline:
            points.append(ratios.baseline_point(release.version))
        elif release.status != "unsupported":
            points.append(Point(release.version))
    return Plot(f"{measure.capitalize()}, against {bisection.baseline}", limit, tuple(points))


def _checks(bisection: Bisection) -> tuple[Check, ...]:
    runtime, *qualifiers = bisection.series.split("/")
    checks = []
    for release in bisection.releases:
        for ratio in release.speed:
            cell = "/".join([f"{runtime}@{release.version}", *qualifiers])
            checks.append(
                ratios.check(bisection.case, cell, ratio, _tone(release, ratio), _word(release, ratio))
            )
    return tuple(checks)
