"""Builds and goldens, as they are written on the command line or in a matrix."""

import os
import re
from pathlib import Path

from onnx_matrix import runtimes
from onnx_matrix.cases.discovery import model_in
from onnx_matrix.cases.files import file_kinds
from onnx_matrix.cell import Build
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix.catalogue import Catalogue
from onnx_matrix.matrix.model import GoldenChoice
from onnx_matrix.packages.pypi.indexes import index_url

RECORDED_GOLDEN = "golden.json"
_BUILD_KINDS = ("wheel", "index", "python", "image")


def build(name: str, kind: str, value: str, base: Path, version: str | None = None) -> Build:
    """Check a build's name and source, and return the build. Paths are relative to `base`."""
    if not re.fullmatch(r"[A-Za-z][\w-]*(\.[\w-]+)*", name) or name.lower() == "latest":
        raise UsageError(
            f"'{name}' cannot name a build.", "Start with a letter, as in nightly, and avoid `latest`."
        )
    if kind in ("wheel", "python"):
        value = str(_build_file(name, kind, base / os.path.expanduser(value)))
    elif kind == "index":
        value = index_url(value, base)
    return Build(name, version=version, **{kind: value})


def _build_file(name: str, kind: str, given: Path) -> Path:
    """Return the absolute path of a build's wheel or interpreter."""
    # Not resolved: a virtual environment's Python is a link, and following it loses the environment.
    path = Path(os.path.abspath(given))
    if kind == "python" and path.is_dir():
        path /= "Scripts/python.exe" if (path / "Scripts").is_dir() else "bin/python"
    if not path.is_file():
        raise UsageError(f"The build '{name}' needs {path}, which does not exist.", "Check the path.")
    if kind == "wheel" and not re.fullmatch(r"[^-]+(-[^-]+){4,5}\.whl", path.name):
        raise UsageError(f"{path.name} is not a wheel's name.", "Keep the name that the build gave it.")
    return path


def build_from_flag(text: str) -> Build:
    """Read `NAME=KIND:VALUE`. The kind can be left out for a wheel, an interpreter or an index."""
    name, _, value = text.partition("=")
    kind, _, rest = value.partition(":")
    if kind.lower() in _BUILD_KINDS and rest:
        return build(name, kind.lower(), rest, Path())
    if value.lower().endswith(".whl"):
        return build(name, "wheel", value, Path())
    if kind.lower() in ("http", "https", "file"):
        return build(name, "index", value, Path())
    if value and os.path.exists(os.path.expanduser(value)):
        return build(name, "python", value, Path())
    raise UsageError(
        f"Cannot tell what --build {text} is: no such file, and no kind.",
        "Write NAME=wheel:FILE, NAME=index:URL, NAME=python:PATH or NAME=image:REFERENCE.",
    )


def golden(text: str, base: Path, catalogue: Catalogue) -> GoldenChoice:
    """Tell what the text names: `auto`, a recorded golden, a model, a file of outputs or a cell."""
    if text.strip().lower() == "auto":
        return GoldenChoice()
    path = base / os.path.expanduser(text)
    file_kinds.require_text(path)
    if os.path.isdir(path):
        if (path / RECORDED_GOLDEN).is_file() or any(path.glob(f"*/{RECORDED_GOLDEN}")):
            return GoldenChoice("recorded", path=str(path), insist=True)
        if model := model_in(path):
            return GoldenChoice("model", path=str(model), insist=True)
    elif os.path.isfile(path):
        if file_kinds.is_model(path):
            return GoldenChoice("model", path=str(path), insist=True)
        return GoldenChoice("outputs", path=str(path), insist=True)
    if "@" in text or text.partition("/")[0].strip().lower() in runtimes.runtime_names():
        return GoldenChoice("cell", catalogue.cell(text))
    raise UsageError(
        f"The golden '{text}' is not a cell, a model, a file of outputs or a recorded golden.",
        f"Check the path ({path.absolute()}), or name a cell such as ort@1.18.1.",
    )
