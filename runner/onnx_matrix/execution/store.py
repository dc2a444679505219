"""Outcomes, stored under everything that can change them."""

import contextlib
import os
import re
from dataclasses import replace
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.execution import program
from onnx_matrix.execution.outcome import Outcome, Request
from onnx_matrix.platforms import Environment
from onnx_matrix.values import blob_names

# Someone else ended the job. The runtime's own faults raise other signals.
_KILLED = re.compile(r"\bSIG(KILL|TERM|INT|HUP|QUIT|XCPU|XFSZ)\b")


def environment_key(environment: Environment) -> str:
    return storage.digest(
        program.code_digest(),
        environment.requirements.adapter,
        ascii(environment.requirements.env),  # the shell's values need not be UTF-8
        environment.via,
        replace(environment.target, via=None),
        os.path.basename(environment.interpreter),
        environment.site and Path(environment.site).parent.name,
        environment.packages,
        environment.facts,
    )


def path_for(environment: str, request: Request, libraries: tuple[str, ...]) -> Path:
    """Where the outcome is stored. `libraries` has the hashes of the case's libraries."""
    case = request.case
    key = storage.digest(
        environment,
        runtimes.job_options(request.cell),
        case.model.digest,
        [data_set.inputs for data_set in case.data_sets],
        libraries,
        request.ask,
    )
    return storage.cache_root() / f"outcomes/{key[:2]}/{key[2:]}.json"


def _varying(path: Path) -> Path:
    return path.with_suffix(".varies")


def load_cached(path: Path) -> Outcome | None:
    """The stored outcome, unless it or one of its tensors is missing or damaged."""
    outcome = storage.load_cached(path, Outcome)
    if outcome is None:
        return None
    blobs = storage.cached_blobs()
    if not all(blobs.has(name) for name in blob_names(*outcome.outputs)):
        return None
    return replace(outcome, cached=True)


def keep(path: Path, request: Request, outcome: Outcome) -> None:
    """Store what would happen again. An outcome that is once seen to vary is never stored again."""
    if outcome.state in ("timeout", "unavailable") or outcome.reason == "out-of-memory":
        return
    if outcome.reason == "signal" and _KILLED.search(outcome.detail):
        return
    with contextlib.suppress(OSError):  # a full disk costs the next run time, and nothing else
        earlier = storage.load_cached(path, Outcome) if request.fresh else None
        if earlier is None:
            if not _varying(path).exists():
                storage.save(path, outcome)
        elif (earlier.state, earlier.outputs) != (outcome.state, outcome.outputs):
            _varying(path).touch()
            path.unlink()
