"""The answer of `bisect`."""

from dataclasses import replace
from itertools import groupby

import msgspec

from onnx_matrix.collector.results import Run
from onnx_matrix.diagnosis.findings import Answer, Bisection, Release, Window
from onnx_matrix.reports.answers import common, searches
from onnx_matrix.reports.document import (
    TONE_OF_EXIT_CODE,
    Block,
    Code,
    Decision,
    Document,
    Facts,
    ScreenBlock,
    Section,
    Statuses,
    Summary,
    Table,
    Text,
    Tone,
)
from onnx_matrix.reports.failure_groups import distinct_failures
from onnx_matrix.reports.formats.as_json import Json
from onnx_matrix.reports.result_view import ResultView
from onnx_matrix.reports.text import counted, fold_names, shorten
from onnx_matrix.versions import span

# A bad release is not the finding itself: its window is.
_TONES: dict[Answer | None, Tone] = {"good": "good", "bad": "known", "skipped": "unknown", None: "quiet"}
_MAX_VERSIONS = 40
_MAX_IN_HEADLINE = 3


def as_json(bisection: Bisection) -> Json:
    answer: Json = msgspec.to_builtins(bisection)
    return answer | {"exit_code": bisection.exit_code}


def document(bisection: Bisection, run: Run) -> Document:
    if bisection.baseline:
        from onnx_matrix.reports.answers import speed_history

        return speed_history.document(bisection, run)
    lines = (_scope(bisection), *_gaps(bisection), *bisection.notes)
    blocks = release_blocks(bisection)
    if command := _next_command(bisection):
        blocks += [Text("To find the cause:"), Code(command)]
    elif bisection.flaky:
        blocks += [Text("To see how often it fails:"), Code(_repeat_command(bisection, run))]
    answer = common.make_document(
        "bisect",
        ResultView(run),
        summary(bisection),
        Decision(TONE_OF_EXIT_CODE[bisection.exit_code], _headline(bisection), lines),
        sections=[Section("Releases", tuple(blocks))],
        failure_groups=distinct_failures(run.results),
    )
    releases, *others = answer.sections
    windows = [section for section in others if section.anchor == "timeline"]
    rest = [section for section in others if section.anchor != "timeline"]
    if bisection.flaky:  # they would show the edges that cannot be trusted
        windows = []
    return replace(answer, sections=(releases, *windows, *rest))


def summary(bisection: Bisection) -> Summary:
    paragraphs: Summary = [[Text(_scope(bisection))], [_history(bisection.releases)]]
    if bisection.flaky:
        paragraphs.append([_flaky_warning(bisection)])
    elif not bisection.windows:
        paragraphs.append([Text(f"{_headline(bisection)}.{_example_of_unjudged(bisection)}")])
    paragraphs += [_window(window, bisection) for window in bisection.windows]
    notes = [*_gaps(bisection), *bisection.notes, *bisection.case_notes]
    ending: list[ScreenBlock] = [Text(note) for note in notes]
    if command := _next_command(bisection):
        ending.append(common.next_step(command))
    return [*paragraphs, ending]


def in_brief(bisection: Bisection) -> str:
    """Give the windows in a few sentences."""
    if bisection.flaky:
        return f"{_headline(bisection)}."
    sentences = []
    for window in bisection.windows:
        verb = "fails" if window.first_bad == window.last_bad else "fail"
        start = f"last good {window.last_good}" if window.last_good else "no older one is known to pass"
        sentences.append(
            f"{span(window.first_bad, window.last_bad)} {verb}; {start}, {searches.fix(window)}."
        )
        if window.skipped:
            sentences.append(f"{counted(len(window.skipped), 'release')} beside them could not be judged.")
        if window.not_run:
            sentences.append(f"Not run: {counted(len(window.not_run), 'release')} beside them.")
        if len({stretch.status for stretch in window.stretches}) > 1:
            changes = ", ".join(f"{stretch.status} from {stretch.first}" for stretch in window.stretches)
            sentences.append(f"The failure changes: {changes}.")
    sentences.append(f"Ran {bisection.probes} of {len(bisection.releases)}.")
    return " ".join(sentences)


def release_blocks(bisection: Bisection) -> list[Block]:
    """For a report file, give the windows as a table, and name the releases that were and were not run."""
    blocks: list[Block] = []
    if bisection.flaky:
        blocks.append(_flaky_warning(bisection))
    if bisection.windows:
        blocks.append(_window_table(bisection))
    for window in bisection.windows:
        blocks += searches.links(window)
    releases = bisection.releases
    blocks.append(Text(f"Run: {fold_names([release.version for release in releases if release.ran], 60)}."))
    if inferred := [release.version for release in releases if release.answer and not release.ran]:
        blocks.append(Text(f"Inferred from their neighbours: {fold_names(inferred, 12)}."))
    if unknown := [release.version for release in releases if release.answer is None]:
        blocks.append(Text(f"Neither run nor inferred: {fold_names(unknown, 12)}."))
    return blocks


def _headline(bisection: Bisection) -> str:
    if bisection.flaky:
        return f"Flaky: {_flakiness(bisection)}"
    if bisection.windows:
        spans = [_span_and_fix(window) for window in bisection.windows[-_MAX_IN_HEADLINE:]]
        if older := bisection.windows[:-_MAX_IN_HEADLINE]:
            spans.insert(0, counted(len(older), "older window"))
        return f"Fails in {'; in '.join(spans)}"
    return "No release that could be judged fails" if bisection.exit_code == 0 else "Could not tell"


def _span_and_fix(window: Window) -> str:
    return f"{span(window.first_bad, window.last_bad)}, {searches.fix(window)}"


def _flakiness(bisection: Bisection) -> str:
    return f"the verdict on {fold_names(bisection.flaky)} changes from run to run"


def _flaky_warning(bisection: Bisection) -> Text:
    advice = "No edge can be trusted; --repeat 10 shows how often."
    return Text(f"FLAKY: {_flakiness(bisection)}. {advice}", tone="bad")


def _scope(bisection: Bisection) -> str:
    releases = bisection.releases
    searched = f"{releases[0].version} to {releases[-1].version}"
    ran = f"ran {bisection.probes} of {counted(len(releases), 'release')}"
    return f"{bisection.case} on {bisection.series}, {searched}: {ran}."


def _next_command(bisection: Bisection) -> str:
    return "" if bisection.flaky else bisection.next_command


def _repeat_command(bisection: Bisection, run: Run) -> str:
    """Return the command that runs each flaky release ten times."""
    flags: list[object] = []
    for cell in run.plan.cells:
        if cell.version in bisection.flaky:
            flags += ["--on", cell]
    return run.plan.subjects[0].command("run", *flags, "--fresh", "--repeat", 10)


def _gaps(bisection: Bisection) -> list[str]:
    """Return the sentences that name the releases and the outputs that were not compared as they are."""
    versions: dict[str, list[str]] = {}
    for release in bisection.releases:
        if release.answer == "skipped":
            versions.setdefault(release.status, []).append(release.version)
    sentences = [
        f"Not judged ({status}): {fold_names(names, _MAX_VERSIONS)}." for status, names in versions.items()
    ]
    return [*sentences, *searches.adjustments(bisection)]


def _example_of_unjudged(bisection: Bisection) -> str:
    """Where the search could not tell, say why one release was not judged, after a space."""
    skipped = [release for release in bisection.releases if release.answer == "skipped"]
    if bisection.exit_code == 0 or not skipped:
        return ""
    example = next((release for release in skipped if release.status != "unsupported"), skipped[-1])
    return f" {example.version} is {example.status}: {shorten(example.detail, 400)}"


def _history(releases: tuple[Release, ...]) -> Statuses:
    """Give a row for each stretch of releases with one result."""
    statuses = {release: _shown_status(releases, position) for position, release in enumerate(releases)}
    rows = []
    for (answer, status), members in groupby(releases, lambda release: (release.answer, statuses[release])):
        stretch = list(members)
        versions = span(stretch[0].version, stretch[-1].version, "..")
        word = status.upper() if answer == "bad" else status
        rows.append((versions, word, _TONES[answer], _how_known(stretch)))
    return Statuses(tuple(rows))


def _shown_status(releases: tuple[Release, ...], position: int) -> str:
    """Return a release's status. One that was not run gets that of its neighbours, if they agree."""
    release = releases[position]
    if release.status:
        return release.status
    if release.answer is None:
        return "not run"
    before = _first_judged_status(releases[:position][::-1])
    after = _first_judged_status(releases[position:])
    return before if before == after else "fails"


def _first_judged_status(releases: tuple[Release, ...]) -> str:
    return next((release.status for release in releases if release.ran and release.answer != "skipped"), "")


def _how_known(stretch: list[Release]) -> str:
    """Say which releases of a stretch were run, and how many were only inferred."""
    ran = [release.version for release in stretch if release.ran]
    inferred = len(stretch) - len(ran)
    if stretch[0].answer and inferred:
        return f"ran {', '.join(ran)}; {inferred} inferred" if ran else "inferred"
    if len(ran) > 1:
        return f"all {len(stretch)} run"
    return "run" if ran else ""


def _window(window: Window, bisection: Bisection) -> list[ScreenBlock]:
    varies = len(window.stretches) > 1
    title = "Bad window, in which the kind of failure changes" if varies else "Bad window"
    blocks: list[ScreenBlock] = [Text(title, "heading"), Facts(searches.edges(window, bisection))]
    for stretch in window.stretches:
        where = f" on {span(stretch.first, stretch.last, '..')}" if varies else ""
        blocks.append(Text(f"{stretch.status}{where}: {shorten(stretch.detail, 300)}", "point"))
    blocks += [Code(f"{link.label}: {link.url}") for link in searches.links(window)]
    return blocks


def _window_table(bisection: Bisection) -> Table:
    rows = []
    for window in bisection.windows:
        edges = searches.edges(window, bisection)
        how = ", ".join(f"{each.status} in {span(each.first, each.last)}" for each in window.stretches)
        rows.append((*edges.values(), how))
    return Table((*map(str.capitalize, edges), "How it fails"), tuple(rows))
