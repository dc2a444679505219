"""Writes the report files that the options name."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from onnx_matrix.api.options import Options
from onnx_matrix.errors import SystemRefused

if TYPE_CHECKING:
    from onnx_matrix.reports.document import Document


def write(options: Options, make_document: "Callable[[], Document]") -> None:
    """Write each report that has a path. With none, the document is not made."""
    named = {"html": options.html, "junit": options.junit, "markdown": options.markdown}
    if not any(named.values()):
        return
    from onnx_matrix.reports import files

    paths = {kind: Path(os.path.expanduser(path)) if path else None for kind, path in named.items()}
    for path, data in files.render_each(make_document(), **paths):
        try:
            files.write(path, data)
        except OSError as error:
            raise SystemRefused(f"Cannot write {path}: {error.strerror}.", "Name another file.") from None
