"""The report files that every judging command can write."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from onnx_matrix.cli.output import Json, log, show_summary
from onnx_matrix.errors import SystemRefused, UsageError

if TYPE_CHECKING:
    from onnx_matrix.reports.document import Document

_FLAGS = {
    "html": ("report.html", "Write a report that opens in a browser."),
    "junit": ("junit.xml", "Write JUnit XML."),
    "markdown": ("report.md", "Write a Markdown summary."),
}
# In `run --html model.onnx` the report's name was forgotten, and the model must survive that.
_INPUT_SUFFIXES = {".onnx", ".ort", ".yaml", ".yml", ".pb", ".npy", ".npz", ".safetensors", ".pkl", ".json"}


class ReportPaths(NamedTuple):
    html: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None

    def are_wanted(self, is_part: bool = False) -> bool:
        """Whether there is any file to write, GitHub's step summary included."""
        return any(self) or _step_summary(is_part) is not None


def report_flags(command: Callable[..., int]) -> Callable[..., int]:
    """Add --html, --junit and --markdown, which the command gets together as `reports`."""

    @functools.wraps(command)
    def with_paths(**arguments: Any) -> int:
        paths = {name: arguments.pop(name) for name in _FLAGS}
        return command(reports=ReportPaths(**paths), **arguments)

    for name, (_, help) in reversed(_FLAGS.items()):
        click.option(f"--{name}", metavar="FILE", callback=_check_path, help=help)(with_paths)
    return with_paths


def _check_path(context: click.Context, parameter: click.Parameter, text: str | None) -> Path | None:
    """Refuse, before anything runs, a path that is a mistake or cannot be written."""
    if text is None:
        return None
    flag = f"--{parameter.name}"
    example, _ = _FLAGS[str(parameter.name)]
    path = Path(os.path.expanduser(text))
    if not text or text.startswith("-") or path.suffix.lower() in _INPUT_SUFFIXES:
        raise UsageError(f"'{text}' is no name for a report.", f"Write it like {flag} {example}.")
    if text.endswith(("/", os.sep)) or os.path.isdir(path):
        raise UsageError(f"{text} is a folder.", f"Name a file, like {flag} {path / example}.")
    for other in _FLAGS:
        taken = context.params.get(other)
        if isinstance(taken, Path) and _is_same_file(taken, path):
            raise UsageError(f"--{other} and {flag} both name {text}.", "Give each report its own file.")
    try:
        _try_writing(path)
    except OSError as error:
        raise UsageError(
            f"Cannot write {text}: {error.strerror}.", f"Name another file with {flag}."
        ) from None
    return path


def _try_writing(path: Path) -> None:
    """Raise what writing the report would raise, and leave nothing behind."""
    import tempfile

    try:
        path.stat()
    except FileNotFoundError:
        pass
    else:
        if not path.is_file():  # a pipe, which would take the trial for the report
            return
        path.open("ab").close()
    path = path.resolve()
    folder = next(parent for parent in path.parents if parent.exists())
    with tempfile.TemporaryDirectory(dir=folder) as trial:
        # With the same names, since Windows calls one that it would refuse merely absent.
        twin = Path(trial, path.relative_to(folder))
        twin.parent.mkdir(parents=True, exist_ok=True)
        twin.touch()


def _is_same_file(one: Path, other: Path) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def _step_summary(is_part: bool) -> Path | None:
    """Return the file of GitHub's step summary. A part of a run leaves that to `collect`."""
    name = os.environ.get("GITHUB_STEP_SUMMARY")
    return Path(name) if name and not is_part else None


def write_and_print(
    make_document: Callable[[], "Document"],
    as_json: Callable[[], Json],
    exit_code: int,
    reports: ReportPaths,
    json_wanted: bool,
    *,
    is_part: bool = False,
) -> None:
    """Write an answer's report files, and print it. Its document is made once, and only if it is needed."""
    document = functools.cache(make_document)
    if reports.are_wanted(is_part):
        write_reports(document(), reports, exit_code, is_part=is_part)
    show_summary(json_wanted, as_json, lambda: document().summary)


def write_reports(document: "Document", paths: ReportPaths, exit_code: int, *, is_part: bool = False) -> None:
    """Write the reports that were asked for, and add to GitHub's step summary.

    A report that cannot be written is an error where the command would succeed, and a remark beside any
    other verdict.
    """
    from onnx_matrix.reports import files

    lost = []
    for path, data in files.render_each(document, **paths._asdict()):
        try:
            files.write(path, data)
        except BrokenPipeError:
            log(f"The reader of {path} left before the end of the report.")
        except OSError as error:
            lost.append(f"Cannot write {path}: {error.strerror}.")
    summary = _step_summary(is_part)
    if summary and not (paths.markdown and _is_same_file(paths.markdown, summary)):
        try:
            files.append_step_summary(document, summary)
        except OSError as error:  # nobody asked for it, so it must not cost the run its answer
            log(f"Could not add to the step summary {summary}: {error.strerror}.")
    if not lost:
        return
    refusal = SystemRefused(" ".join(lost), "Free some space, or name another file.")
    if exit_code == 0 or (is_part and exit_code == 3):  # a part of optional cells ends with 0
        raise refusal
    log(f"Error: {refusal}")
