"""Writing reports to files."""

from collections.abc import Iterator
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.reports.document import Document


def render_each(
    document: Document, *, html: Path | None, junit: Path | None, markdown: Path | None
) -> Iterator[tuple[Path, bytes]]:
    """Give the path and the content of each report that has a path."""
    if junit:
        from onnx_matrix.reports.formats.junit import render as as_junit

        yield junit, as_junit(document)
    if markdown:
        from onnx_matrix.reports.formats.markdown import render as as_markdown

        yield markdown, as_markdown(document).encode()
    if html:
        from onnx_matrix.reports.formats.html import render as as_html

        yield html, as_html(document).encode()


def append_step_summary(document: Document, path: Path) -> None:
    """Add as much of the Markdown as there is room for: GitHub drops a summary that passes its limit."""
    from onnx_matrix.reports.formats import markdown

    with path.open("ab") as file:
        used = path.stat().st_size
        gap = "\n\n" if used else ""
        if text := markdown.render(document, markdown.STEP_SUMMARY_LIMIT - used - len(gap)):
            file.write(f"{gap}{text}".encode())


def write(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device, which a rename would replace
        path.write_bytes(data)
    else:
        storage.write_atomically(path.resolve(), data)
