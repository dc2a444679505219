"""Writes a run's folder. docs/formats.md describes what is in it."""

import contextlib
import datetime
import itertools
import platform
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from onnx_matrix import __version__, storage
from onnx_matrix.collector.plan import Part, Plan
from onnx_matrix.errors import SystemRefused
from onnx_matrix.execution import Outcome, Request
from onnx_matrix.judging import Evidence
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Values, blob_names

RUN = "run.json"
OUTCOMES = "outcomes.jsonl"
EVIDENCE = "evidence.json"
TENSORS = "tensors"
_INDEX = re.compile(rb'"index":"[^"]*"')


class Header(Record):
    """What run.json holds."""

    started: str
    fingerprint: str
    part: Part | None
    made_by: str
    host: str
    plan: Plan


class Line(Record):
    """One line of outcomes.jsonl. Further lines for one case and cell are its repeats."""

    case: str
    cell: str
    outcome: Outcome


def new_folder(root: Path, suffix: str = "") -> Path:
    """Make a folder under `root` that no other run has, named so that the newest sorts last."""
    stamp = datetime.datetime.now(datetime.UTC).strftime("%Y%m%d-%H%M%S")
    with writing_to(root):
        root.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            counter = f"-{number}" if number > 1 else ""
            folder = root / f"{stamp}{suffix}{counter}"
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                break
    return folder


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turn a failed write into an error that tells the user what to do."""
    try:
        yield
    except OSError as error:
        remedy = "Free some space, or name" if storage.is_full(error) else "Name"
        raise SystemRefused(
            f"Cannot write to {folder}: {error.strerror}.", f"{remedy} another folder with --results."
        ) from None


class Recorder:
    """Writes each outcome as it ends, so that an interrupted run keeps what it finished.

    It makes a new folder under `root`, unless it is given a `folder` whose run it is to replace.
    """

    def __init__(self, root: Path, plan: Plan, part: Part | None = None, folder: Path | None = None) -> None:
        # Parts made on several machines in one second end up side by side.
        suffix = f"-part-{storage.digest(part.label)[:6]}" if part else ""
        self.folder = folder or new_folder(root, suffix)
        self._tensors = Blobs(self.folder / TENSORS)
        self._added: set[str] = set()
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")
        host = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
        header = Header(now, plan.fingerprint(), part, __version__, host, plan)
        with writing_to(self.folder):
            # First, so that `collect` never passes over a run that was cut short and reports the one before.
            self._save(RUN, header)
            for spec in plan.subjects:
                for data_set in spec.case.data_sets:
                    self._add_tensors(data_set.inputs, data_set.expected or {})
            self._lines = (self.folder / OUTCOMES).open("wb", buffering=0)

    def add_outcome(self, request: Request, outcome: Outcome) -> None:
        data = storage.encode(Line(request.case.name, str(request.cell), outcome)) + b"\n"
        with writing_to(self.folder):
            self._add_tensors(*outcome.runs)
            while data:
                written = self._lines.write(data)
                data = data[written:]

    def write_evidence(self, evidence: Mapping[str, Evidence]) -> None:
        with writing_to(self.folder):
            for entry in evidence.values():
                for witness in (entry.golden.witness, entry.golden.rival):
                    if witness:
                        self._add_tensors(*witness.runs)
            self._save(EVIDENCE, dict(evidence))

    def close(self) -> None:
        self._lines.close()

    def _save(self, name: str, record: object) -> None:
        # A cell's build can be an index whose address holds a password.
        data = _INDEX.sub(_hide_password, storage.encode(record))
        storage.write_atomically(self.folder / name, data)

    def _add_tensors(self, *groups: Values) -> None:
        for name in blob_names(*groups) - self._added:
            self._tensors.take(storage.cached_blobs(), name)
            self._added.add(name)


def _hide_password(index: re.Match[bytes]) -> bytes:
    return storage.without_passwords(index[0].decode()).encode()
