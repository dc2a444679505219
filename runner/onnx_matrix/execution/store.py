"""Outcomes, stored under everything that can change them."""

import contextlib
import os
import re
from dataclasses import replace
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.cases import Case
from onnx_matrix.execution import program
from onnx_matrix.execution.outcome import Outcome, Request
from onnx_matrix.platforms import Environment
from onnx_matrix.values import Value, item_size

# Someone else ended the job. The runtime's own faults raise other signals.
_KILLED = re.compile(r"\bSIG(KILL|TERM|INT|HUP|QUIT|XCPU|XFSZ)\b")


def environment_key(environment: Environment) -> str:
    return storage.digest(
        program.code_digest(),
        environment.needs.adapter,
        environment.needs.env,
        environment.via,
        replace(environment.target, via=None),
        os.path.basename(environment.python),
        environment.site and Path(environment.site).parent.name,
        environment.packages,
        environment.facts,
    )


def _path(environment: str, request: Request) -> Path:
    case = request.case
    key = storage.digest(
        environment,
        runtimes.job_options(request.cell),
        case.model.digest,
        [data_set.inputs for data_set in case.data_sets],
        [storage.file_digest(Path(library)) for library in case.libraries],
        request.ask,
    )
    return storage.cache_root() / f"outcomes/{key[:2]}/{key[2:]}.json"


def _varying(path: Path) -> Path:
    return path.with_suffix(".varies")


def recall(environment: str, request: Request) -> Outcome | None:
    outcome = storage.recall(_path(environment, request), Outcome)
    if outcome is None:
        return None
    blobs = storage.cached_blobs()
    tensors = (t for outputs in outcome.outputs for value in outputs.values() for t in value.tensors())
    return replace(outcome, cached=True) if all(_is_whole(t, blobs) for t in tensors) else None


def _is_whole(tensor: Value, blobs: storage.Blobs) -> bool:
    size = blobs.size(tensor.blob)
    return bool(size) if tensor.dtype == "string" else size == tensor.count * item_size(tensor.dtype)


def file_stamps(case: Case) -> list[object]:
    """Changes when one of the user's files that a worker reads for the case does."""
    folder = os.path.dirname(case.model.path)
    files = (case.model.path, *(os.path.join(folder, name) for name in case.model.external), *case.libraries)
    stamps: list[object] = []
    for file in files:
        if not file.startswith(os.path.join(storage.cache_root(), "")):
            with contextlib.suppress(OSError):
                status = os.stat(file)
                stamps.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return stamps


def keep(environment: str, request: Request, outcome: Outcome) -> None:
    """Store what would happen again. An outcome that is once seen to vary is never stored again."""
    if outcome.state in ("timeout", "unavailable") or outcome.reason == "out-of-memory":
        return
    if outcome.reason == "signal" and _KILLED.search(outcome.detail):
        return
    with contextlib.suppress(OSError):  # a full disk costs the next run time, and nothing else
        path = _path(environment, request)
        earlier = storage.recall(path, Outcome) if request.fresh else None
        if earlier is None:
            if not _varying(path).exists():
                storage.save(path, outcome)
        elif (earlier.state, earlier.outputs) != (outcome.state, outcome.outputs):
            _varying(path).touch()
            path.unlink()
