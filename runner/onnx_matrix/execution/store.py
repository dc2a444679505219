"""Outcomes, stored under everything that can change them."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.execution import program
from onnx_matrix.execution.outcome import Outcome, Request
from onnx_matrix.platforms import Environment
from onnx_matrix.reasons import MAY_BE_CACHED
from onnx_matrix.values import blob_names
from onnx_matrix.worker import locales

# Someone else ended the job. The runtime's own faults raise other signals.
_SIGNALS_FROM_OUTSIDE = {"SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGXFSZ"}


def environment_key(environment: Environment) -> str:
    """Return a hash of everything about an environment that can change an outcome."""
    site_name = Path(environment.site).parent.name if environment.site else None
    return storage.digest(
        program.code_digest(),
        environment.requirements.adapter,
        ascii(environment.requirements.env),  # the shell's values need not be UTF-8
        environment.via,
        replace(environment.target, via=None),
        os.path.basename(environment.interpreter),
        site_name,
        environment.packages,
        environment.facts,
    )


def path_for(setup_key: str, request: Request, libraries: tuple[str, ...]) -> Path:
    """Return where the outcome is stored. `libraries` has the hashes of the case's libraries."""
    case = request.case
    key = storage.digest(
        setup_key,
        runtimes.job_options(request.cell),
        case.model.digest,
        case.all_inputs,
        libraries,
        request.kind,
        request.arguments,
        request.has_second_run,
    )
    return storage.outcome_root() / f"outcomes/{key[:2]}/{key[2:]}.json"


def load_cached(path: Path) -> Outcome | None:
    """Return the stored outcome, unless it or one of its tensors is missing or damaged."""
    outcome = storage.load_cached(path, Outcome)
    if outcome is None:
        return None
    blobs = storage.cached_blobs()
    if not all(blobs.has(name) for name in blob_names(*outcome.runs)):
        return None
    return replace(outcome, cached=True)


def save(path: Path, request: Request, outcome: Outcome) -> None:
    """Store an outcome that would happen again. One that is once seen to vary is never stored again."""
    if not _is_repeatable(outcome):
        return
    varies_mark = path.with_suffix(".varies")
    with contextlib.suppress(OSError):  # a full disk costs the next run time, and nothing else
        earlier = storage.load_cached(path, Outcome) if request.fresh else None
        if earlier is None:
            if not varies_mark.exists():
                storage.save(path, outcome)
        elif (earlier.state, earlier.runs) != (outcome.state, outcome.runs):
            varies_mark.touch()
            path.unlink()


def _is_repeatable(outcome: Outcome) -> bool:
    if outcome.state == "ok":
        return locales.FACT not in outcome.ran  # the user may install the locale before the next run
    return outcome.reason in MAY_BE_CACHED and outcome.signal not in _SIGNALS_FROM_OUTSIDE
