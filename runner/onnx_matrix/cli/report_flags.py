"""The report files that every judging command can write."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from onnx_matrix.cli.output import log
from onnx_matrix.errors import SystemRefused, UsageError

if TYPE_CHECKING:
    from onnx_matrix.collector import Run

F = TypeVar("F", bound=Callable[..., Any])

_FLAGS = {
    "html": ("report.html", "Write a report that opens in a browser."),
    "junit": ("junit.xml", "Write JUnit XML."),
    "markdown": ("report.md", "Write a Markdown summary."),
}
# In `run --html model.onnx` the report's name was forgotten, and the model must survive that.
_INPUT_SUFFIXES = {".onnx", ".ort", ".yaml", ".yml", ".pb", ".npy", ".npz", ".safetensors", ".pkl", ".json"}


def report_flags(command: F) -> F:
    """Add --html, --junit and --markdown, each passed on as a path or None."""
    for name, (_, help) in reversed(_FLAGS.items()):
        command = click.option(f"--{name}", metavar="FILE", callback=_checked, help=help)(command)
    return command


def _checked(context: click.Context, parameter: click.Parameter, text: str | None) -> Path | None:
    if text is None:
        return None
    flag, example = f"--{parameter.name}", _FLAGS[str(parameter.name)][0]
    path = Path(os.path.expanduser(text))
    if not text or text.startswith("-") or path.suffix.lower() in _INPUT_SUFFIXES:
        raise UsageError(f"'{text}' is no name for a report.", f"Write it like {flag} {example}.")
    if text.endswith(("/", os.sep)) or os.path.isdir(path):
        raise UsageError(f"{text} is a folder.", f"Name a file, like {flag} {path / example}.")
    for other in _FLAGS:
        taken = context.params.get(other)
        if isinstance(taken, Path) and os.path.realpath(taken) == os.path.realpath(path):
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
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    tempfile.TemporaryFile(dir=folder).close()


def write_reports(
    run: "Run",
    html: Path | None,
    junit: Path | None,
    markdown: Path | None,
    *,
    part: bool = False,
    exit_code: int | None = None,
) -> None:
    """Write the reports that were asked for, and GitHub's step summary unless the run is only a `part`.

    A report that cannot be written is an error where the command would succeed, and a remark beside any
    other verdict. `exit_code` is the command's, if that is not the run's.
    """
    summary = None if part else os.environ.get("GITHUB_STEP_SUMMARY")
    if not (html or junit or markdown or summary):
        return
    from onnx_matrix.reports import files

    lost = []
    for path, data in files.rendered(run, html=html, junit=junit, markdown=markdown):
        try:
            files.put(path, data)
        except BrokenPipeError:
            log(f"The reader of {path} left before the end of the report.")
        except OSError as error:
            lost.append(f"Cannot write {path}: {error.strerror}.")
    if summary and not (markdown and os.path.realpath(markdown) == os.path.realpath(summary)):
        try:
            files.append_step_summary(run, Path(summary))
        except OSError as error:  # nobody asked for it, so it must not cost the run its answer
            log(f"Could not add to the step summary {summary}: {error.strerror}.")
    if not lost:
        return
    refusal = SystemRefused(" ".join(lost), "Free some space, or name another file.")
    code = run.exit_code if exit_code is None else exit_code
    if code == 0 or (part and code == 3):  # a part of optional cells ends with 0
        raise refusal
    log(f"Error: {refusal}")
