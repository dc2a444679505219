"""Finds and reads the runs that `collect` is given."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.collector.folder import EVIDENCE, OUTCOMES, RUN, TENSORS, Header, Line
from onnx_matrix.errors import StoredFileError, UsageError
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs

_DATED = re.compile(r"\d{8}-\d{6}")
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
_HOLD_NO_RUNS = ("__MACOSX", ".git", ".nox", ".venv")
_MAX_NAMED = 5


@dataclass(frozen=True, eq=False)
class StoredRun:
    folder: Path
    header: Header

    def outcomes(self) -> dict[tuple[str, str], list[Outcome]]:
        """Return, by case and cell, the outcome, then its repeats."""
        outcomes: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
        file = self.folder / OUTCOMES
        if not file.exists():
            return outcomes
        with file.open("rb") as lines:
            for number, text in enumerate(lines, 1):
                # A last line with no end was being written when the run was killed.
                if text.endswith(b"\n"):
                    line = storage.decode(text, Line, f"{file}:{number}")
                    outcomes[line.case, line.cell].append(line.outcome)
        return outcomes

    def evidence(self) -> dict[str, Evidence]:
        file = self.folder / EVIDENCE
        return storage.load(file, dict[str, Evidence]) if file.exists() else {}


class FoundRuns(Record):
    runs: list[StoredRun]
    """The oldest first."""
    notes: list[str]
    """Sentences that name what was left out."""


class StoredBlobs(Blobs):
    """The tensors of several runs, read where they lie."""

    def __init__(self, runs: Sequence[StoredRun]) -> None:
        super().__init__(runs[0].folder / TENSORS)
        self._all = [Blobs(run.folder / TENSORS) for run in runs]
        self._paths: dict[str, Path] = {}

    def has(self, name: str) -> bool:
        return name.isalnum() and any(blobs.has(name) for blobs in self._all)

    def path(self, name: str) -> Path:
        return self.checked_path(name)

    def checked_path(self, name: str) -> Path:
        if name not in self._paths:
            self._paths[name] = self._sound_copy(name)
        return self._paths[name]

    def _sound_copy(self, name: str) -> Path:
        problem = f"{self.folder / name} is missing."
        if name.isalnum():
            for blobs in self._all:
                if blobs.has(name):
                    return blobs.path(name)
                if blobs.path(name).exists():
                    problem = f"{blobs.path(name)} is damaged."
        raise StoredFileError(problem, "Copy the whole results folder again, or run again.")


def find_runs(paths: Sequence[Path]) -> FoundRuns:
    """Return the runs in or under `paths`.

    Dated runs that lie side by side are a history, of which the newest counts, with all its parts.
    Runs in different folders, or renamed, come from different jobs, and all count.
    """
    chosen: dict[Path, StoredRun] = {}
    earlier: list[Path] = []
    packed: list[Path] = []
    for path in paths:
        folders = list(_run_folders(path, packed))
        if not folders:
            remedy = "Unpack it first." if packed else "Make one with `onnx-matrix run`, or name its folder."
            raise UsageError(f"{path} holds no run.", remedy)
        for history in _histories(folders):
            newest = {run.folder: run for run in _newest(history)}
            earlier += [folder for folder in history if folder not in newest]
            chosen |= {folder.resolve(): run for folder, run in newest.items()}
    left_out = [folder for folder in earlier if folder.resolve() not in chosen]
    notes = []
    if left_out:
        names = _list_paths(left_out[::-1])
        notes.append(f"Left out, as a newer run lies beside them: {names}. Name a folder to collect it.")
    if packed:
        notes.append(f"Left out, as they are still packed: {_list_paths(packed)}.")
    return FoundRuns(sorted(chosen.values(), key=lambda run: run.header.started), notes)


def _run_folders(root: Path, packed: list[Path]) -> Iterator[Path]:
    """Yield each run's folder in or under `root`, and add the archives on the way to `packed`."""
    if root.name.lower().endswith(_ARCHIVES) and root.is_file():
        packed.append(root)
    seen = set()
    for name, subfolders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        # A run that has lost its run.json is still a run, and reading it says what it lacks.
        is_run = RUN in files or (OUTCOMES in files and TENSORS in subfolders)
        if is_run or folder.resolve() in seen:
            subfolders.clear()
        else:
            subfolders[:] = sorted(sub for sub in subfolders if sub not in _HOLD_NO_RUNS)
            packed += [folder / file for file in sorted(files) if file.lower().endswith(_ARCHIVES)]
        if is_run:
            yield folder
        seen.add(folder.resolve())


def _histories(folders: Sequence[Path]) -> list[list[Path]]:
    """Group dated folders by their parent. Any other folder is a group of its own."""
    groups: dict[Path, list[Path]] = defaultdict(list)
    for folder in folders:
        group = folder.parent if _date(folder) else folder / RUN
        groups[group].append(folder)
    return list(groups.values())


def _newest(history: Sequence[Path]) -> list[StoredRun]:
    """Return the newest run, or, if that is a part, all the parts of its plan."""
    runs = []
    unreadable = {}
    for folder in history:
        try:
            runs.append(StoredRun(folder, storage.load(folder / RUN, Header)))
        except StoredFileError as error:
            unreadable[folder] = error
    newest = max(runs, key=lambda run: run.header.started, default=None)
    for folder, failure in unreadable.items():
        # Only a run whose name dates it before a whole run that is sound can be passed over.
        if newest is None or newest.header.part or _date(folder) >= _date(newest.folder):
            raise failure
    assert newest
    if not newest.header.part:
        return [newest]
    return [run for run in runs if run.header.part and run.header.fingerprint == newest.header.fingerprint]


def _date(folder: Path) -> str:
    match = _DATED.match(folder.name)
    return match[0] if match else ""


def _list_paths(paths: Sequence[Path]) -> str:
    names = ", ".join(map(str, paths[:_MAX_NAMED]))
    more = len(paths) - _MAX_NAMED
    return f"{names} and {more} more" if more > 0 else names
