"""Writing reports to files."""

from collections.abc import Iterator
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.collector import Plan, Run
from onnx_matrix.collector.folder import RUN, Header
from onnx_matrix.reports import diagnoses
from onnx_matrix.reports.outline import Outline
from onnx_matrix.tolerance import Tolerance


def outline_of(run: Run) -> Outline:
    diagnosis = diagnoses.read(run, run.folder) if run.folder else None
    if (
        run.folder
        and diagnosis
        and _tolerances(storage.load(run.folder / RUN, Header).plan) != _tolerances(run.plan)
    ):
        return Outline(
            run, notice=f"What `{diagnosis.command}` found is left out: it rests on another tolerance."
        )
    return Outline(run, diagnosis)


def _tolerances(plan: Plan) -> list[Tolerance]:
    """In the form that `collect` gives them when it changes nothing."""
    return [Tolerance().over(spec.tolerance) for spec in plan.subjects]


def write(
    run: Run, *, html: Path | None = None, junit: Path | None = None, markdown: Path | None = None
) -> None:
    """Write the reports that have a path, each with any diagnosis that lies in the run's folder."""
    for path, data in rendered(run, html=html, junit=junit, markdown=markdown):
        put(path, data)


def rendered(
    run: Run, *, html: Path | None, junit: Path | None, markdown: Path | None
) -> Iterator[tuple[Path, bytes]]:
    """Give the path and the content of each report that has a path."""
    outline = outline_of(run)
    if junit:
        from onnx_matrix.reports.formats.junit import render as as_junit

        yield junit, as_junit(outline)
    if markdown:
        from onnx_matrix.reports.formats.markdown import render as as_markdown

        yield markdown, as_markdown(outline).encode()
    if html:
        from onnx_matrix.reports.formats.html import render as as_html

        yield html, as_html(outline).encode()


def append_step_summary(run: Run, path: Path) -> None:
    """GitHub drops a summary that passes its limit, so this takes only the room that is left."""
    from onnx_matrix.reports.formats import markdown

    with path.open("ab") as file:
        used = path.stat().st_size
        gap = "\n\n" if used else ""
        if text := markdown.render(outline_of(run), markdown.STEP_SUMMARY_LIMIT - used - len(gap)):
            file.write(f"{gap}{text}".encode())


def put(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device, which a rename would replace
        path.write_bytes(data)
    else:
        storage.write_atomically(path.resolve(), data)
