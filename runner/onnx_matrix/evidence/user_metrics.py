"""Loads and calls the user's own metrics. No other module runs the user's Python code."""

import math
import sys
import traceback
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case
from onnx_matrix.cases.rollouts import wholes
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.judging.verdict import Measurement
from onnx_matrix.printable import legible
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import MetricFunction
from onnx_matrix.values import Value, Values

# A metric that calls sys.exit(0) must not end the command as a success.
_FAILURES = (Exception, SystemExit)
_MAX_MESSAGE = 300


def load_file(path: Path) -> types.ModuleType:
    """Run a file of metrics as a module. As a script can, it may import the modules beside it."""
    module = types.ModuleType(f"onnx_matrix_metrics_{storage.digest(str(path))[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up there
    sys.path.insert(0, str(path.parent))
    try:
        # Not imported, since cached bytecode can miss an edit that was made within the second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except _FAILURES as error:
        raise UsageError(
            f"Loading the metrics in {path} raised {_describe(error)}.",
            "Mend the file, and install what it imports beside onnx-matrix.",
        ) from None
    finally:
        sys.path.remove(str(path.parent))
    return module


def function_in(module: types.ModuleType, name: str) -> MetricFunction:
    functions: dict[str, MetricFunction] = {key: item for key, item in vars(module).items() if callable(item)}
    if name not in functions:
        raise UsageError(f"{module.__file__} has no function '{name}'.", nearest(name, functions))
    return functions[name]


def measure(function: MetricFunction, got: Value, want: Value, inputs: Values, blobs: Blobs) -> Measurement:
    """Call a metric on arrays of its own, which it may change."""
    fed = {name: arrays.load(value, blobs) for name, value in inputs.items()}
    return _call(function, arrays.load(got, blobs), arrays.load(want, blobs), fed)


def measure_step(
    function: MetricFunction,
    case: Case,
    step: int,
    output: str,
    got: Sequence[Values],
    want: Sequence[Values],
    blobs: Blobs,
) -> Measurement:
    """Call a metric on one step of a rollout, with whole arrays, and the golden's state among the inputs."""
    fed = wholes.load_inputs(case, step, want, blobs)
    sides = [wholes.load_whole(side, step, output, blobs) for side in (got, want)]
    return _call(function, *sides, fed)


def _call(function: MetricFunction, *arguments: Any) -> Measurement:
    try:
        return _as_measurement(function(*arguments))
    except _FAILURES as error:
        return Measurement(problem=f"raised {_describe(error)}")


def _as_measurement(returned: Any) -> Measurement:
    array = np.asarray(returned)
    is_number = np.can_cast(array.dtype, np.float64, "same_kind") and not np.ma.is_masked(returned)
    if array.size != 1 or not is_number:
        what = f"{array.size:,} values" if array.size != 1 else _one_line(repr(returned))
        return Measurement(problem=f"returned {what}, and not one number")
    value = float(array.item())
    if math.isnan(value):
        return Measurement(problem="returned NaN")
    if math.isinf(value):
        return Measurement("inf" if value > 0 else "-inf")
    return Measurement(value)


def _describe(error: BaseException) -> str:
    """Return the error's type and message, and the line of the user's code that led to it."""
    text = _one_line(f"{type(error).__name__}: {error}").rstrip(".: ")
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename != __file__:
            return f"{text} (line {frame.lineno} of {legible(Path(frame.filename).name)})"
    return text


def _one_line(text: str) -> str:
    return legible(" ".join(text.split()))[:_MAX_MESSAGE]
