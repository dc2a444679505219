"""Models and data that came with the cases and that nothing reads, so that the answer can name them."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from onnx_matrix.cases import discovery
from onnx_matrix.cases.case import Case, CaseSource
from onnx_matrix.cases.files import file_kinds, layout, pb_files, reader

_DATA_SUFFIXES = (
    *file_kinds.ARRAY_SUFFIXES,
    *file_kinds.TABLE_SUFFIXES,
    *file_kinds.WORKBOOK_SUFFIXES,
    *(".pb", ".pt", ".jsonl", ".bin", ".raw", ".h5", ".mat"),
)
_DATA_NAMES = re.compile(r"input|output|expect|golden|toleran|test.?data|^data\.", re.IGNORECASE)
_PLAIN_FILE = re.compile(r"(in|out)put_[0-9]+\.pb")
_CODE_SUFFIXES = (".py", ".ipynb", ".sh", ".log")
# What `explain` writes beside a case: the same model and data in other forms.
_BUNDLE_MARK = "issue.md"
_BUNDLE_COPIES = ("model.onnxtxt", "data.npz")
_MAX_VISITED = 5_000
_MAX_MODELS = 100

_FOR_MODELS = "A model runs when it is named itself, unpacked and in ONNX's format."
_FOR_DATA_SETS = "Data sets are read when their folder is the case and it is given no other inputs."
_FOR_DATA = "Data is read as test_data_set_N/input_K.pb and output_K.pb, or with --inputs or --golden."


class Leftovers:
    """Records the paths that are used, and then writes notes on the rest. Each path is named once."""

    def __init__(self, own_folders: Iterable[Path]) -> None:
        """`own_folders` are those that onnx-matrix writes to."""
        self._accounted_for = set(map(os.path.abspath, own_folders))
        self._case_folders: set[str] = set()
        self._model_folders: set[Path] = set()
        self._data_sets: dict[str, list[Path]] = {}

    def use(self, paths: Iterable[Path]) -> None:
        self._accounted_for.update(map(os.path.abspath, paths))

    def use_case(self, source: CaseSource, case: Case) -> None:
        """Count as used the files and folders that were read to make the case."""
        path = Path(source.path)
        model = discovery.model_in(path) if path.is_dir() else path
        assert model
        self.use([path, model, *map(Path, case.libraries)])
        self.use(model.parent / name for name in case.model.external)
        if path.is_dir():
            self._case_folders.add(os.path.abspath(path))
            names = os.listdir(path)
            self.use(path / name for name in names if name.lower() == "data.json")
            if _BUNDLE_MARK in names:
                self.use(path / name for name in _BUNDLE_COPIES)
        for given in _given_inputs(source, case):
            self.use([given])
            if given.is_dir() and not reader.data_set_folders(given, "input"):
                self.use(reader.loose_inputs(given, case.model))
        self._data_sets[case.name] = _data_sets(source, case)
        self.use(self._data_sets[case.name])

    def around(self, source: CaseSource, case: Case) -> list[str]:
        """Notes on what else lies in the case's folder, its data sets and its folders of inputs."""
        strays = []
        data_sets = self._data_sets[case.name]
        for folder in data_sets:
            strays += _unread_in(folder)
        for given in _given_inputs(source, case):
            if given.is_dir() and given not in data_sets:
                entries = file_kinds.entries(given)
                strays += [path for path in entries if _is_data(path) or path.suffix.lower() == ".json"]
        strays = [path for path in strays if self._account_for(path)]
        return _notes(self._unused(self._beside_model(Path(source.path))), strays)

    def among(self, paths: Sequence[Path]) -> list[str]:
        """Notes on the paths that a folder or a glob covered, and that are no cases."""
        outside = []
        for path in paths:
            if self._case_folders.isdisjoint(map(str, Path(os.path.abspath(path)).parents)):
                outside.append(path)
        return _notes(self._unused(outside), [])

    def _beside_model(self, case: Path) -> list[Path]:
        """All that a case folder holds. For a model file, only the data sets beside it."""
        if case.is_dir():
            return file_kinds.entries(case)
        if case.parent in self._model_folders or not os.access(case.parent, os.R_OK):
            return []
        self._model_folders.add(case.parent)
        return layout.data_set_folders(case.parent)

    def _account_for(self, path: Path) -> bool:
        """Count the path as dealt with, and return whether that is new."""
        is_new = os.path.abspath(path) not in self._accounted_for
        self.use([path])
        return is_new

    def _unused(self, paths: Sequence[Path]) -> Iterator[Path]:
        """The unused files in and below these paths, the nearest first.

        A folder comes whole if it is a data set, a link, or too much to search.
        """
        waiting = deque(paths)
        visited = 0
        while waiting:
            path = waiting.popleft()
            if not self._account_for(path) or _is_tooling(path):
                continue
            may_search = visited < _MAX_VISITED and os.access(path, os.R_OK | os.X_OK)
            if may_search and path.is_dir() and not path.is_symlink() and not discovery.is_data_set(path):
                entries = file_kinds.entries(path)
                visited += len(entries)
                waiting.extend(entries)
            else:
                yield path


def _given_inputs(source: CaseSource, case: Case) -> list[Path]:
    return [path for _, path in reader.expand(source.inputs, case.model)]


def _data_sets(source: CaseSource, case: Case) -> list[Path]:
    """The data set folders that the case was read from."""
    if not source.inputs:
        return layout.data_set_folders(Path(source.path)) if os.path.isdir(source.path) else []
    folders = []
    for path in _given_inputs(source, case):
        folders += reader.data_set_folders(path, "input")
    return folders


def _unread_in(data_set: Path) -> list[Path]:
    if all(map(_PLAIN_FILE.fullmatch, os.listdir(data_set))):  # as nearly always, and quickly told
        return []
    read = []
    for side in ("input", "output"):
        for file in layout.side_files(data_set, side).values():
            read += [file, *pb_files.external_files(file)]
    return [path for path in file_kinds.entries(data_set) if path not in read]


def _notes(unused: Iterable[Path], strays: list[Path]) -> list[str]:
    """Warnings that name all of `strays`, and those of `unused` that are models or data."""
    models = []
    data_sets = []
    data = list(strays)
    for path in unused:
        if file_kinds.is_model(path) or path.suffix.lower() in file_kinds.ARCHIVE_SUFFIXES:
            models.append(path)
        elif discovery.is_data_set(path):
            data_sets.append(path)
        elif _is_data(path):
            data.append(path)
    notes = []
    if models:
        notes.append(f"Warning: not run: {_listing(models, _MAX_MODELS)}. {_FOR_MODELS}")
    if data_sets:
        notes.append(f"Warning: not read: {_listing(data_sets)}. {_FOR_DATA_SETS}")
    if data:
        notes.append(f"Warning: not read: {_listing(data)}. {_FOR_DATA}")
    return notes


def _listing(paths: Sequence[Path], limit: int = 8) -> str:
    shown = ", ".join(map(file_kinds.legible, paths[:limit]))
    return f"{shown} and {len(paths) - limit:,} more" if len(paths) > limit else shown


def _is_tooling(path: Path) -> bool:
    """Whether it is a folder of installed packages, which hold models of their own."""
    return path.name in ("node_modules", "site-packages") or os.path.exists(path / "pyvenv.cfg")


def _is_data(path: Path) -> bool:
    if not path.is_file():  # a folder that was not searched, or a broken link
        return True
    suffix = path.suffix.lower()
    if suffix in (*_CODE_SUFFIXES, *file_kinds.MODEL_SUFFIXES):
        return False
    return suffix in _DATA_SUFFIXES or bool(_DATA_NAMES.search(path.name))
