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

from ..adapter import Message

_LOGGED = re.compile(r"GraphTransformer (\S+) modified: (\d)")
_CLASS = re.compile(rb"N11onnxruntime(\d+)([A-Z]\w+)|\.\?AV(\w+)@onnxruntime@@")
_LIKELY = re.compile(
    r"Fusion|Fuse[A-Z]|Eliminat|Transformer$|Optimizer$|Rewrite|Folding|Sharing|Propagation|Remover"
    r"|Approximation|Quantization$|Cleanup|Strip|Simplif"
)
# `disabled_optimizers` ignores these classes' own names.
_ACCEPTED_AS = {
    "PadFusion": "Pad_Fusion",
    "MatmulBNFusion": "MatMul_BatchNormalization_Fusion",
    "ClipQuantFusion": "ClipQuantRewrite",
    "ReluQuantFusion": "ReluQuantRewrite",
}
# For binaries whose class names cannot be read. A name that a release lacks is ignored by it.
_KNOWN = """
    CastChainElimination CastElimination ConvAddFusion ConvBNFusion ConvMulFusion DivMulFusion
    EliminateDropout EliminateIdentity EliminateSlice ExpandElimination FuseReluClip GemmSumFusion
    GemmTransposeFusion LabelEncoderFusion NoopElimination NotWhereFusion PreShapeNodeElimination
    UnsqueezeElimination TransposeOptimizer_CPUExecutionProvider
    Level1_RuleBasedTransformer Level2_RuleBasedTransformer
"""


def optimizer_names(job: Message, create: Callable[..., Any], ort: Any) -> Message:
    """`fired` said that they changed the model; `logged` ran; `others` are all further candidates."""
    level = job["options"].get("opt", "all")
    ort.set_default_logger_severity(1)
    # A model that fails to load has logged up to the failure, and in a child a crash or a hang keeps that.
    if sys.platform != "linux":
        with contextlib.suppress(Exception):
            create(job, level, log_severity_level=1)
    elif child := os.fork():
        os.waitpid(child, 0)
    else:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, job["timeout"] / 2)
            create(job, level, log_severity_level=1)
        finally:
            os._exit(0)
    with open(os.path.join(job["scratch"], "job.log"), errors="replace") as log:
        lines = _LOGGED.findall(log.read())
    others = _class_names(os.path.dirname(ort.__file__)) | set(_KNOWN.split()) | set(_ACCEPTED_AS.values())
    return {
        "fired": list(dict.fromkeys(name for name, modified in lines if modified == "1")),
        "logged": list(dict.fromkeys(name for name, _ in lines)),
        "others": sorted(others),
    }


def _class_names(package: str) -> set[str]:
    """Rules are never logged, but the type information of their classes is in the binary."""
    names = set()
    for path in glob.glob(os.path.join(glob.escape(package), "capi", "onnxruntime_pybind11_state*")):
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as binary:
            for length, mangled, windows in _CLASS.findall(binary):
                name = (windows or mangled[: int(length)]).decode()
                if _LIKELY.search(name):
                    names.add(_ACCEPTED_AS.get(name, name))
    return names
