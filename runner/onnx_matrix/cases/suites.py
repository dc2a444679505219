"""Cases for someone who has no model: ONNX's node tests, and the project's own known faults."""

import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from onnx_matrix import processes, storage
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
    tested = _operators_by_case(name, log)
    if not operators:
        return list(tested)
    known = {operator for case_operators in tested.values() for operator in case_operators}
    wanted = _match_operators(operators, known, name)
    return [path for path, case_operators in tested.items() if wanted.intersection(case_operators)]


def operator_of(path: Path | str) -> str | None:
    """The operator that a node test is for, also where its graph is that operator's expansion."""
    case = Path(path)
    if case.parent.parent.name != "suites":
        return None
    return _index(case.parent).get(case.name)


def _operators_by_case(suite: str, log: Callable[[str], None]) -> dict[Path, tuple[str, ...]]:
    if suite.lower() == "onnx":
        folder = _node_tests_folder(log)
        return {folder / case: (operator,) for case, operator in _index(folder).items()}
    if suite.lower() == "known-faults":
        folders = sorted(path for path in storage.shipped("cases").iterdir() if path.is_dir())
        return {path: _operators_in(model) for path in folders if (model := model_in(path))}
    raise UsageError(f"There is no suite '{suite}'.", nearest(suite, SUITES))


def _operators_in(model: Path) -> tuple[str, ...]:
    from onnx_matrix.cases import models

    return models.read(model)[0].ops


def _match_operators(operators: Iterable[str], known: set[str], suite: str) -> set[str]:
    """The known operators that the user's comma-separated lists name, in any letter case."""
    by_lower = {operator.lower(): operator for operator in known}
    words = [word.strip() for given in operators for word in given.split(",")]
    for word in words:
        if word.lower() not in by_lower:
            raise UsageError(f"The suite {suite} tests no operator '{word}'.", nearest(word, sorted(known)))
    return {by_lower[word.lower()] for word in words}


def _index(folder: Path) -> dict[str, str]:
    """The operator of each node test in the folder, by the test's name."""
    index = _indexes.get(folder)
    if not index:
        index = storage.load_cached(folder / INDEX, dict[str, str]) or {}
        _indexes[folder] = index
    return index


def _node_tests_folder(log: Callable[[str], None]) -> Path:
    """The folder of the installed onnx's node tests, which is built if it is missing or damaged."""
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
    """Write the node tests in a child process: that takes much memory, and reseeds numpy's generator."""
    draft = storage.scratch_path()
    command = [sys.executable, "-P", "-m", "onnx_matrix.cases.node_tests", str(draft)]
    code, output = processes.call(command)
    if code:
        last_line = output.strip().rpartition("\n")[2]
        cause = last_line or f"exit code {code}"
        raise StoredFileError(
            f"Could not build ONNX's node tests: {cause}",
            f"Check that {folder.parent} has room and that onnx imports.",
        )
    shutil.rmtree(folder, ignore_errors=True)
    storage.move(draft, folder)
    seals.store(seals.take(folder))
