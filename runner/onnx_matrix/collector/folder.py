"""Writing a run's folder. docs/formats.md describes what is in it."""

import datetime
import itertools
import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from onnx_matrix import __version__, storage
from onnx_matrix.collector.plan import Part, Plan
from onnx_matrix.errors import UsageError
from onnx_matrix.execution import Outcome, Request
from onnx_matrix.judging import Evidence
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Values, blob_names

RUN, OUTCOMES, EVIDENCE, TENSORS = "run.json", "outcomes.jsonl", "evidence.json", "tensors"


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
    try:
        root.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            folder = root / f"{stamp}{suffix}{f'-{number}' if number > 1 else ''}"
            try:
                folder.mkdir()
                break
            except FileExistsError:
                continue
    except OSError as error:
        raise UsageError(
            f"Cannot write to {root}: {error.strerror}.", "Name another folder with --results."
        ) from None
    return folder


class Recorder:
    """Writes each outcome as it ends, so that an interrupted run keeps what it finished."""

    def __init__(self, root: Path, plan: Plan, part: Part | None = None) -> None:
        # Parts made on several machines in one second end up side by side.
        self.folder = new_folder(root, f"-part-{storage.digest(part.label)[:6]}" if part else "")
        self._tensors = Blobs(self.folder / TENSORS)
        self._held: set[str] = set()
        for subject in plan.subjects:
            self._hold(
                *(side for data in subject.case.data_sets for side in (data.inputs, data.expected or {}))
            )
        now = datetime.datetime.now(datetime.UTC).isoformat()
        host = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
        storage.save(self.folder / RUN, Header(now, plan.fingerprint(), part, __version__, host, plan))
        self._lines = os.open(
            self.folder / OUTCOMES, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666
        )

    def outcome(self, request: Request, outcome: Outcome) -> None:
        self._hold(*outcome.outputs)
        line = {"format": storage.FORMAT, "record": Line(request.case.name, str(request.cell), outcome)}
        data = msgspec.json.encode(line) + b"\n"
        while data:
            data = data[os.write(self._lines, data) :]

    def evidence(self, evidence: Mapping[str, Evidence]) -> None:
        for entry in evidence.values():
            for witness in filter(None, (entry.golden.witness, entry.golden.rival)):
                self._hold(*witness.outputs)
        storage.save(self.folder / EVIDENCE, dict(evidence))

    def close(self) -> None:
        os.close(self._lines)

    def _hold(self, *groups: Values) -> None:
        for name in blob_names(*groups) - self._held:
            self._tensors.take(storage.cached_blobs(), name)
            self._held.add(name)
