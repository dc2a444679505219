"""Outcomes, stored under everything that can change them."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.execution import program
from onnx_matrix.execution.outcome import Outcome, Request
from onnx_matrix.platforms import Environment
from onnx_matrix.values import blob_names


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
    blobs = storage.cached_blobs()
    if outcome is None or not all(map(blobs.has, blob_names(*outcome.outputs))):
        return None
    return replace(outcome, cached=True)


def keep(environment: str, request: Request, outcome: Outcome) -> None:
    """Store what would happen again. An outcome that is once seen to vary is never stored again."""
    if outcome.state in ("timeout", "unavailable") or outcome.reason in ("out-of-memory", "worker-died"):
        return
    path = _path(environment, request)
    with contextlib.suppress(OSError):  # a full disk costs the next run time, and nothing else
        earlier = storage.recall(path, Outcome) if request.fresh else None
        if earlier is None:
            if not _varying(path).exists():
                storage.save(path, outcome)
        elif (earlier.state, earlier.outputs) != (outcome.state, outcome.outputs):
            _varying(path).touch()
            path.unlink()
