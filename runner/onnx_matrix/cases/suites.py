"""Cases for someone who has no model: ONNX's node tests, generated models, and the project's own faults."""

import hashlib
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from onnx_matrix import processes, storage
from onnx_matrix.cases.discovery import model_in
from onnx_matrix.errors import StoredFileError, UsageError, nearest
from onnx_matrix.packages import seals

SUITES = ("onnx", "generated", "known-faults")
INDEX = "index.json"
OPERATORS_INDEX = "operators.json"
# Raise it when the same onnx release would be built into other files.
_REVISION = 2
_DRAWING_CODE = ("cases/generated_sample.py", "generator/**/*.py", "worker/adapters/reference_ops/*.py")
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
    """The operator that a node test is for, or the operator or pattern that a generated case starts from."""
    case = Path(path)
    if case.parent.parent.name != "suites":
        return None
    return _index(case.parent).get(case.name)


def _operators_by_case(suite: str, log: Callable[[str], None]) -> dict[Path, tuple[str, ...]]:
    if suite.lower() == "onnx":
        folder = _node_tests_folder(log)
        return {folder / case: (operator,) for case, operator in _index(folder).items()}
    if suite.lower() == "generated":
        folder = _generated_folder(log)
        operators = storage.load_cached(folder / OPERATORS_INDEX, dict[str, tuple[str, ...]]) or {}
        return {folder / case: case_operators for case, case_operators in operators.items()}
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
    """What each case in the folder is for, by the case's name."""
    index = _indexes.get(folder)
    if not index:
        index = storage.load_cached(folder / INDEX, dict[str, str]) or {}
        _indexes[folder] = index
    return index


def _node_tests_folder(log: Callable[[str], None]) -> Path:
    """The folder of the installed onnx's node tests."""
    from importlib.metadata import version

    release = version("onnx")
    return _built(f"onnx-{release}-r{_REVISION}", "node_tests", f"the node tests of onnx {release}", log)


def _generated_folder(log: Callable[[str], None]) -> Path:
    """The folder of the generated sample. Its name changes with the code and the libraries that draw it."""
    from importlib.metadata import version

    package = Path(__file__).parents[1]
    hasher = hashlib.sha256(f"{version('onnx')} {version('numpy')}".encode())
    for sources in _DRAWING_CODE:
        for path in sorted(package.glob(sources)):
            hasher.update(path.read_bytes())
    return _built(f"generated-{hasher.hexdigest()[:12]}", "generated_sample", "the generated suite", log)


def _built(name: str, program: str, title: str, log: Callable[[str], None]) -> Path:
    """A suite's folder in the cache, which a program of this package writes if it is missing or damaged."""
    folder = storage.cache_folder("suites") / name
    if _is_whole(folder):
        return folder
    with storage.locked(folder.name):
        if not _is_whole(folder):
            log(f"Building {title}, once")
            _build(folder, program, title)
    return folder


def _is_whole(folder: Path) -> bool:
    _indexes.pop(folder, None)
    return seals.is_whole(folder)


def _build(folder: Path, program: str, title: str) -> None:
    """Write a suite in a child process: the node tests take much memory, and reseed numpy's generator."""
    draft = storage.scratch_path()
    command = [sys.executable, "-P", "-m", f"onnx_matrix.cases.{program}", str(draft)]
    code, output = processes.call(command)
    if code:
        last_line = output.strip().rpartition("\n")[2]
        cause = last_line or f"exit code {code}"
        raise StoredFileError(
            f"Could not build {title}: {cause}",
            f"Check that {folder.parent} has room and that onnx imports.",
        )
    shutil.rmtree(folder, ignore_errors=True)
    storage.move(draft, folder)
    seals.store(seals.take(folder))
