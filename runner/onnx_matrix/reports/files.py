"""Writing reports to files."""

from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.collector import Run
from onnx_matrix.reports import terminal
from onnx_matrix.reports.text import Screen


def write(
    run: Run, *, html: Path | None = None, junit: Path | None = None, markdown: Path | None = None
) -> None:
    if html or junit:
        raise NotImplementedError("HTML and JUnit reports")
    if markdown:
        storage.write_atomically(markdown, f"```\n{terminal.of_run(run, Screen())}\n```\n".encode())


def append_step_summary(run: Run, path: Path) -> None:
    with path.open("ab") as file:
        file.write(f"```\n{terminal.of_run(run, Screen())}\n```\n".encode())
