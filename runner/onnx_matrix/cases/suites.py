"""Cases for someone who has no model: ONNX's node tests, and the project's own known faults."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases.discovery import model_in
from onnx_matrix.errors import StoredFileError, UsageError, nearest
from onnx_matrix.packages import seals

SUITES = ("onnx", "known-faults")
INDEX = "index.json"
# Raise it when the same onnx release would be built into other files.
_REVISION = 2
_indexes: dict[Path, dict[str, str]] = {}


def suite_paths(name: str, operators: tuple[str, ...], log: Callable[[str], None]) -> list[Path]:
    """The case folders of a suite; with `operators`, only those that test one of them."""
    tested: dict[Path, tuple[str, ...]]
    if name.lower() == "onnx":
        folder = _node_tests(log)
        tested = {folder / case: (operator,) for case, operator in _index(folder).items()}
    elif name.lower() == "known-faults":
        folders = sorted(path for path in storage.shipped("cases").iterdir() if path.is_dir())
        tested = {path: _operators_in(model) for path in folders if (model := model_in(path))}
    else:
        raise UsageError(f"There is no suite '{name}'.", nearest(name, SUITES))
    wanted = _spelt(operators, {operator for ops in tested.values() for operator in ops}, name)
    return [path for path, ops in tested.items() if not wanted or wanted.intersection(ops)]


def operator_of(path: Path | str) -> str | None:
    """The operator that a node test is for, also where its graph is that operator's expansion."""
    case = Path(path)
    return _index(case.parent).get(case.name) if case.parent.parent.name == "suites" else None


def _operators_in(model: Path) -> tuple[str, ...]:
    from onnx_matrix.cases import models

    return models.read(model)[0].ops


def _spelt(operators: Iterable[str], known: set[str], suite: str) -> set[str]:
    by_lower = {operator.lower(): operator for operator in known}
    words = [word.strip() for given in operators for word in given.split(",")]
    for word in words:
        if word.lower() not in by_lower:
            raise UsageError(f"The suite {suite} tests no operator '{word}'.", nearest(word, sorted(known)))
    return {by_lower[word.lower()] for word in words}


def _index(folder: Path) -> dict[str, str]:
    if not _indexes.get(folder):
        _indexes[folder] = storage.load_cached(folder / INDEX, dict[str, str]) or {}
    return _indexes[folder]


def _node_tests(log: Callable[[str], None]) -> Path:
    from importlib.metadata import version

    release = version("onnx")
    folder = storage.cache_folder("suites") / f"onnx-{release}-r{_REVISION}"
    if _is_whole(folder):
        return folder
    with storage.locked(folder.name):
        if not _is_whole(folder):
            log(f"Building the node tests of onnx {release}, once")
            _build(folder)
    return folder


def _is_whole(folder: Path) -> bool:
    _indexes.pop(folder, None)
    return seals.is_whole(folder)


def _build(folder: Path) -> None:
    """In a child: building keeps every test in memory, and reseeds numpy's global generator."""
    draft = storage.scratch_path()
    command = [sys.executable, "-P", "-m", "onnx_matrix.cases.node_tests", str(draft)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise StoredFileError(
            f"Could not build ONNX's node tests: {last or f'exit code {done.returncode}'}",
            f"Check that {folder.parent} has room and that onnx imports.",
        )
    shutil.rmtree(folder, ignore_errors=True)
    draft.rename(folder)
    seals.keep(seals.take(folder))
