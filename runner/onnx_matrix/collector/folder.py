"""Writing a run's folder. docs/formats.md describes what is in it."""

import contextlib
import datetime
import itertools
import platform
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from onnx_matrix import __version__, storage
from onnx_matrix.collector.plan import Part, Plan
from onnx_matrix.errors import SystemRefused
from onnx_matrix.execution import Outcome, Request
from onnx_matrix.judging import Evidence
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Values, blob_names

RUN, OUTCOMES, EVIDENCE, TENSORS = "run.json", "outcomes.jsonl", "evidence.json", "tensors"
_INDEX = re.compile(rb'"index":"[^"]*"')


@dataclass(frozen=True)
class Header:
    """What run.json holds."""

    started: str
    fingerprint: str
    part: Part | None
    made_by: str
    host: str
    plan: Plan


@dataclass(frozen=True)
class Line:
    """One line of outcomes.jsonl. Further lines for one case and cell are its repeats."""

    case: str
    cell: str
    outcome: Outcome


def new_folder(root: Path, suffix: str = "") -> Path:
    """A folder under `root` that no other run has, named so that the newest sorts last."""
    stamp = datetime.datetime.now(datetime.UTC).strftime("%Y%m%d-%H%M%S")
    with writing_to(root):
        root.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            folder = root / f"{stamp}{suffix}{f'-{number}' if number > 1 else ''}"
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                break
    return folder


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Free some space, or name" if storage.is_full(error) else "Name"
        raise SystemRefused(
            f"Cannot write to {folder}: {error.strerror}.", f"{remedy} another folder with --results."
        ) from None


class Recorder:
    """Writes each outcome as it ends, so that an interrupted run keeps what it finished."""

    def __init__(self, root: Path, plan: Plan, part: Part | None = None) -> None:
        # Parts made on several machines in one second end up side by side.
        self.folder = new_folder(root, f"-part-{storage.digest(part.label)[:6]}" if part else "")
        self._tensors = Blobs(self.folder / TENSORS)
        self._held: set[str] = set()
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")
        host = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
        header = Header(now, plan.fingerprint(), part, __version__, host, plan)
        with writing_to(self.folder):
            # First, so that `collect` never passes over a run that was cut short and reports the one before.
            self._save(RUN, header)
            for data in (data for spec in plan.subjects for data in spec.case.data_sets):
                self._hold(data.inputs, data.expected or {})
            self._lines = (self.folder / OUTCOMES).open("wb", buffering=0)

    def add_outcome(self, request: Request, outcome: Outcome) -> None:
        data = storage.encode(Line(request.case.name, str(request.cell), outcome)) + b"\n"
        with writing_to(self.folder):
            self._hold(*outcome.outputs)
            while data:
                data = data[self._lines.write(data) :]

    def write_evidence(self, evidence: Mapping[str, Evidence]) -> None:
        with writing_to(self.folder):
            for entry in evidence.values():
                for witness in filter(None, (entry.golden.witness, entry.golden.rival)):
                    self._hold(*witness.outputs)
            self._save(EVIDENCE, dict(evidence))

    def close(self) -> None:
        self._lines.close()

    def _save(self, name: str, record: object) -> None:
        """A cell's build can be an index whose address holds a password."""
        data = _INDEX.sub(
            lambda found: storage.without_passwords(found[0].decode()).encode(), storage.encode(record)
        )
        storage.write_atomically(self.folder / name, data)

    def _hold(self, *groups: Values) -> None:
        for name in blob_names(*groups) - self._held:
            self._tensors.take(storage.cached_blobs(), name)
            self._held.add(name)
