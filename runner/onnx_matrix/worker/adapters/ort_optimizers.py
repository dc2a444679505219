"""The optimizer names of the ONNX Runtime at hand, read from the release itself."""

from __future__ import annotations

import contextlib
import glob
import mmap
import os
import re
import signal
import sys
from typing import Any, Callable

from .. import log
from ..adapter import Job, Unavailable
from ..protocol import Answer
from . import ort_names

_LOGGED = r"GraphTransformer (\S+) modified: (\d)"
_CLASS = rb"N11onnxruntime(\d+)([A-Z]\w+)|\.\?AV(\w+)@onnxruntime@@"
_LIKELY = (
    r"Fusion|Fuse[A-Z]|Eliminat|Transformer$|Optimizer$|Rewrite|Folding|Sharing|Propagation|Remover"
    r"|Approximation|Quantization$|Cleanup|Strip|Simplif"
)
# Base classes and helpers, which match the above and are no optimizers.
_UNLIKELY = r"(RuleBased)?GraphTransformer|SelectorActionTransformer|RewriteRule|.*(DataPropagation.*|Helper)"
# For releases that log nothing, these cannot be read from a class's name.
_INSTANCES = (
    "TransposeOptimizer_CPUExecutionProvider",
    "Level1_RuleBasedTransformer",
    "Level2_RuleBasedTransformer",
)
# Levels of the log.
_INFO = 1
_WARNINGS = 2


def refuse_unknown(names: list[str], job: Job, create_session: Callable[..., Any], ort: Any) -> None:
    """Raise `Unavailable` for a name that neither this release nor any known one takes."""
    if ort_names.KNOWN.issuperset(names):
        return
    plain: Job = {**job, "options": {**job["options"], "opt": "all", "disable": ""}}
    listed = optimizer_names(plain, create_session, ort)
    accepted = ort_names.KNOWN.union(listed["logged"], listed["others"])
    complaints = [ort_names.why_ignored(name, sorted(accepted)) for name in names if name not in accepted]
    if complaints:
        raise Unavailable("no-such-option", " ".join(complaints))


def optimizer_names(job: Job, create_session: Callable[..., Any], ort: Any) -> Answer:
    """List the optimizers: `fired` changed the model, `logged` ran, and `others` are further candidates."""
    ort.set_default_logger_severity(_INFO)
    _load_for_its_log(job, create_session)
    ort.set_default_logger_severity(_WARNINGS)
    # The rules serve for binaries whose class names cannot be read. A release ignores those that it lacks.
    others = _class_names(os.path.dirname(ort.__file__)).union(ort_names.RULES, _INSTANCES)
    return {**_names_in(log.read(job)), "others": sorted(others)}


def logged_names(job: Job, create_session: Callable[..., Any], ort: Any) -> Answer:
    """List only `fired` and `logged`, which is far quicker. It is for one model of a batch."""
    start = os.path.getsize(log.path(job))
    ort.set_default_logger_severity(_INFO)
    with contextlib.suppress(Exception):
        create_session(job, job["options"].get("opt", "all"), log_severity_level=_INFO)
    ort.set_default_logger_severity(_WARNINGS)
    return _names_in(log.read(job, start))


def _names_in(printed: str) -> Answer:
    lines = [line for line in re.findall(_LOGGED, printed) if line[0] not in ort_names.ALWAYS_RUN]
    return {
        "fired": list(dict.fromkeys(name for name, modified in lines if modified == "1")),
        "logged": list(dict.fromkeys(name for name, _ in lines)),
    }


def _load_for_its_log(job: Job, create_session: Callable[..., Any]) -> None:
    """Load the model, ignoring a failure. On Linux a child does it, so a crash or a hang is ignored too."""
    level = job["options"].get("opt", "all")
    if sys.platform != "linux":
        with contextlib.suppress(Exception):
            create_session(job, level, log_severity_level=_INFO)
    elif child := os.fork():
        os.waitpid(child, 0)
    else:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, job["timeout"] / 2)
            create_session(job, level, log_severity_level=_INFO)
        finally:
            os._exit(0)


def _class_names(package: str) -> set[str]:
    """Return the likely optimizers among the classes in the binary. Rules are never logged."""
    names = set()
    for path in glob.glob(os.path.join(glob.escape(package), "capi", "onnxruntime_pybind11_state*")):
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as binary:
            for length, mangled, windows in re.findall(_CLASS, binary):
                name = (windows or mangled[: int(length)]).decode()
                if re.search(_LIKELY, name) and not re.fullmatch(_UNLIKELY, name):
                    names.add(ort_names.ACCEPTED_AS.get(name, name))
    return names.difference(ort_names.ALWAYS_RUN)
