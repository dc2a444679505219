"""A bisection on the screen and in JSON."""

from itertools import groupby

import msgspec

from onnx_matrix.diagnosis.findings import Bisection, Release, Window
from onnx_matrix.judging.judge import unchecked_note
from onnx_matrix.reports.formats.as_json import Json
from onnx_matrix.reports.text import Screen, clean, counted, fold_names, shorten

_COLOURS = {"good": "green", "bad": "red", "skipped": "yellow", None: "dim"}
_MAX_VERSIONS = 40
NO_FAULT = "No release that could be judged fails"


def as_json(found: Bisection) -> Json:
    answer: Json = msgspec.to_builtins(found)
    return answer | {"exit_code": found.exit_code}


def render(found: Bisection, screen: Screen) -> str:
    first, last = found.releases[0].version, found.releases[-1].version
    ran = f"ran {found.probes} of {counted(len(found.releases), 'release')}"
    head = f"{found.case} on {found.series}, {first} to {last}: {ran}."
    blocks = [screen.wrap(head), _timeline(found.releases, screen)]
    if found.flaky:
        flaky = f"FLAKY: the verdict on {fold_names(found.flaky)} changes from run to run."
        blocks.append(
            screen.paint(
                screen.wrap(f"{flaky} No edge can be trusted; --repeat 10 shows how often."), "alarm"
            )
        )
    blocks += [_window(window, found, screen) for window in found.windows]
    if not found.windows and not found.flaky:
        blocks.append(f"{NO_FAULT}." if found.exit_code == 0 else _undecided(found, screen))
    closing = [screen.wrap(note) for note in (*gaps(found), *found.notes, *found.case_notes)]
    closing += [clean(f"Next: {found.next_command}")] if found.next_command and not found.flaky else []
    return "\n\n".join(filter(None, [*blocks, "\n".join(closing)]))


def gaps(found: Bisection) -> list[str]:
    """Return the sentences that name the releases and the outputs that were not compared."""
    versions: dict[str, list[str]] = {}
    for release in found.releases:
        if release.answer == "skipped":
            versions.setdefault(release.status, []).append(release.version)
    sentences = [
        f"Not judged ({status}): {fold_names(names, _MAX_VERSIONS)}." for status, names in versions.items()
    ]
    if found.not_compared:
        sentences.append(unchecked_note(found.not_compared))
    return sentences


def _undecided(found: Bisection, screen: Screen) -> str:
    skipped = [release for release in found.releases if release.answer == "skipped"]
    if not skipped:
        return "Could not tell."
    example = next((release for release in skipped if release.status != "unsupported"), skipped[-1])
    return screen.wrap(
        f"Could not tell. {example.version} is {example.status}: {shorten(example.detail, 400)}"
    )


def _timeline(releases: tuple[Release, ...], screen: Screen) -> str:
    """A line for each run of releases with one result, saying which were only inferred."""
    rows = []
    for (answer, status), members in groupby(
        _with_inferred_statuses(releases), lambda pair: (pair[0].answer, pair[1])
    ):
        run = [release for release, _ in members]
        ran = [release.version for release in run if release.ran]
        span = run[0].version if len(run) == 1 else f"{run[0].version}..{run[-1].version}"
        inferred = len(run) - len(ran)
        how = (
            f"ran {', '.join(ran)}; {inferred} inferred"
            if ran and inferred
            else "inferred"
            if inferred
            else ""
        )
        how = how if answer and inferred else f"all {len(run)} run" if len(ran) > 1 else "run" if ran else ""
        rows.append((span, status.upper() if answer == "bad" else status, answer, how))
    spans, words = (max(len(row[column]) for row in rows) for column in (0, 1))
    lines = []
    for span, word, answer, how in rows:
        indent = " " * (spans + words + 6)
        rest = screen.wrap(how, indent)[len(indent) :]
        lines.append(
            f"  {span:<{spans}}  {screen.paint(f'{word:<{words}}', _COLOURS[answer])}  {rest}".rstrip()
        )
    return "\n".join(lines)


def _with_inferred_statuses(releases: tuple[Release, ...]) -> list[tuple[Release, str]]:
    """A release that was not run is shown with its neighbours if they failed alike."""
    shown = []
    for position, release in enumerate(releases):
        sides = (reversed(releases[:position]), releases[position:])
        around = {next((r.status for r in side if r.ran and r.answer != "skipped"), "") for side in sides}
        guess = "not run" if release.answer is None else around.pop() if len(around) == 1 else "fails"
        shown.append((release, release.status or guess))
    return shown


def _window(window: Window, found: Bisection, screen: Screen) -> str:
    versions = [release.version for release in found.releases]
    before = [v for v in window.skipped if versions.index(v) < versions.index(window.first_bad)]
    after = [v for v in window.skipped if v not in before]
    edges = {
        "last good": window.last_good or "none in this range",
        "first bad": window.first_bad + _or_among(before),
        "last bad": window.last_bad + _or_among(after),
        "first fixed": window.first_fixed or "none in this range",
    }
    lines = [screen.wrap(text, " " * 15, f"  {name:<13}") for name, text in edges.items()]
    title = "Bad window" + (", in which the kind of failure changes" if len(window.stretches) > 1 else "")
    for stretch in window.stretches:
        span = stretch.first if stretch.first == stretch.last else f"{stretch.first}..{stretch.last}"
        where = f" on {span}" if len(window.stretches) > 1 else ""
        lines.append(screen.wrap(f"{stretch.status}{where}: {shorten(stretch.detail, 300)}", "    ", "  "))
    lines += [
        f"  {name} {url}" for name, url in (("broke:", window.broken_by), ("fixed:", window.fixed_by)) if url
    ]
    return "\n".join([screen.paint(title, "bold"), *lines])


def _or_among(hidden: list[str]) -> str:
    if not hidden:
        return ""
    span = hidden[0] if len(hidden) == 1 else f"one of {hidden[0]}..{hidden[-1]}"
    return f", or {span}, which could not be judged"
