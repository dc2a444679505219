"""Workarounds for the faults of onnx.reference, as measured on 1.24."""

from __future__ import annotations

import math
from typing import Any, Callable, Iterable

import numpy as np
from onnx.reference.op_run import OpRun
from onnx.reference.ops import load_op
from onnx.reference.ops.op_loop import Loop as ReferenceLoop

from .. import locales
from . import reference_ops


def inline_functions(model: Any) -> Any:
    """Inline a model's functions if possible: the evaluator does not pass replaced operators on to them."""
    try:
        from onnx.inliner import inline_local_functions

        return inline_local_functions(model)
    except Exception:
        return model


def operators(opset: int, domains: Iterable[str]) -> list[Any]:
    """Return the operators that replace or add to the reference's own, at this opset and in these domains."""
    fixed = [_operator("Erf", _erf), _operator("StringNormalizer", _normalize_strings), Loop, QuantizeLinear]
    fixed += [_operator("ReduceSumSquare", _sum_of_squares), _operator("SequenceInsert", _insert)]
    if opset < 13:
        # It applies opset 13's meaning, one axis; before that the axes from `axis` on count as one.
        kinds = {"Softmax": _softmax, "LogSoftmax": _log_softmax, "Hardmax": _hardmax}
        fixed += [_operator(name, _over_trailing_axes(function)) for name, function in kinds.items()]
    if 7 <= opset < 14:
        fixed.append(_operator("BatchNormalization", _batch_normalization))
    if opset < 19:
        fixed.append(_operator("DequantizeLinear", _dequantize))
    for domain in domains:
        fixed += reference_ops.operators(domain)
    return fixed


def _operator(name: str, run: Callable[..., Any]) -> Any:
    return type(name, (OpRun,), {"op_domain": "", "_run": run})


def _attribute(op: Any, name: str, default: Any) -> Any:
    """Return an attribute as the node has it. The evaluator fills in the newest opset's defaults."""
    given = [entry for entry in op.onnx_node.attribute if entry.name == name]
    return getattr(op, name) if given else default


class Loop(ReferenceLoop):
    """The reference takes an omitted condition as false, and joins scan outputs that it should stack."""

    op_domain = ""

    def _run(self, count: Any, condition: Any = None, *state: Any, **settings: Any) -> Any:  # type: ignore[override]
        loop: Any = super()
        body = self._run_body  # type: ignore[has-type]
        shapes = []  # of the scan outputs, in each iteration

        def run_body_noting_shapes(*inputs: Any, **more: Any) -> Any:
            results = body(*inputs, **more)
            shapes.append([result.shape for result in results[1 + len(state) :]])
            return results

        self._run_body = run_body_noting_shapes
        try:
            outputs = loop._run(count, np.array(True) if condition is None else condition, *state, **settings)
        finally:
            self._run_body = body
        final_state = outputs[: len(state)]
        scans = outputs[len(state) :]
        scan_shapes = shapes[0] if shapes else []
        stacked = [scan.reshape(len(shapes), *shape) for scan, shape in zip(scans, scan_shapes)]
        return (*final_state, *stacked)


class QuantizeLinear(load_op("", "QuantizeLinear")):  # type: ignore[misc]
    """The reference converts to int32 before it saturates, so a large value may end at the wrong limit."""

    op_domain = ""

    def _run(self, x: Any, scale: Any, *zero_point: Any, **settings: Any) -> Any:
        (y,) = super()._run(x, scale, *zero_point, **settings)
        # Before onnx 1.19, a float8 or 4-bit type is an integer type with a field.
        if "int" not in y.dtype.name or y.dtype.fields or not y.size:
            return (y,)
        steps = x / _for_each_element(scale, x.shape, settings.get("axis", 1), settings.get("block_size"))
        is_far = np.abs(steps.astype(np.float64)) > 2**30
        if not is_far.any():
            return (y,)
        lowest, highest = _limits(y.dtype)
        return (np.where(is_far, np.where(steps > 0, highest, lowest).astype(y.dtype), y),)


def _for_each_element(scale: Any, shape: tuple[int, ...], axis: int, block_size: int | None) -> Any:
    """Return a scale for a tensor, an axis or blocks in a form that broadcasts to the tensor's shape."""
    if scale.size == 1:
        return scale.reshape(())
    if block_size:
        return scale.take(np.arange(shape[axis]) // block_size, axis)
    lengths = [1] * len(shape)
    lengths[axis] = -1
    return scale.reshape(lengths)


def _limits(dtype: Any) -> tuple[int, int]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    import ml_dtypes  # a reference that returns such a type depends on it

    limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    return limits.min, limits.max


def _erf(op: Any, x: Any) -> Any:
    """Compute Erf in float64. The reference's own rounds float64 to float32."""
    exact = np.fromiter(map(math.erf, x.astype(np.float64).ravel().tolist()), np.float64, x.size)
    return (exact.reshape(x.shape).astype(x.dtype),)


def _sum_of_squares(op: Any, x: Any, given_axes: Any = None, **_: Any) -> Any:
    """Compute ReduceSumSquare. The reference's own turns 32-bit integers into 64-bit ones."""
    axes = _attribute(op, "axes", []) if given_axes is None else given_axes.ravel().tolist()
    reduces_all = not len(axes) and not _attribute(op, "noop_with_empty_axes", 0)
    keepdims = bool(_attribute(op, "keepdims", 1))
    total = np.sum(np.square(x), None if reduces_all else tuple(axes), x.dtype, keepdims=keepdims)
    return (np.asarray(total),)


def _insert(op: Any, sequence: Any, tensor: Any, position: Any = None) -> Any:
    """Compute SequenceInsert. The reference's own takes the position after the last tensor for the first."""
    place = len(sequence) if position is None else position.item()
    if abs(place) > len(sequence):
        raise ValueError(f"A sequence of {len(sequence)} tensors has no position {place}.")
    return ([*sequence[:place], tensor, *sequence[place:]],)


def _normalize_strings(op: Any, x: Any, **_: Any) -> Any:
    """Compute StringNormalizer. The reference also drops accents, empty texts and words inside texts."""
    if not locales.has_usual_case_rules(_attribute(op, "locale", "")):
        raise NotImplementedError("StringNormalizer in a locale with case rules of its own")
    if x.ndim not in (1, 2) or x.shape[:-1] not in ((), (1,)):
        raise ValueError(f"StringNormalizer takes the shape [C] or [1, C], and not {list(x.shape)}.")
    compared_case = "NONE" if _attribute(op, "is_case_sensitive", 0) else "LOWER"
    stop_words = {_in_case(word, compared_case) for word in _attribute(op, "stopwords", [])}
    kept = [text for text in x.ravel().tolist() if _in_case(text, compared_case) not in stop_words]
    changed = [_in_case(text, _attribute(op, "case_change_action", "NONE")) for text in kept]
    return (np.array(changed or [""], object).reshape(*x.shape[:-1], -1),)


def _in_case(text: str, case: str) -> str:
    """Change the case letter by letter, as a C library does: no letter becomes two."""
    if case == "LOWER":
        return "".join(letter.lower()[0] for letter in text)
    if case == "UPPER":
        return "".join(letter.upper() if len(letter.upper()) == 1 else letter for letter in text)
    return text


def _over_trailing_axes(function: Callable[[Any], Any]) -> Callable[..., Any]:
    def run(op: Any, x: Any, **_: Any) -> Any:
        if x.size == 0:
            return (x,)
        rows = int(np.prod(x.shape[: _attribute(op, "axis", 1)]))
        return (function(x.reshape(rows, -1)).reshape(x.shape).astype(x.dtype),)

    return run


def _log_softmax(rows: Any) -> Any:
    shifted = rows.astype(np.float64) - rows.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def _softmax(rows: Any) -> Any:
    return np.exp(_log_softmax(rows))


def _hardmax(rows: Any) -> Any:
    return np.arange(rows.shape[1]) == rows.argmax(axis=1)[:, None]


def _batch_normalization(op: Any, x: Any, *statistics: Any, **_: Any) -> Any:
    """Normalise for inference. The reference takes the default `momentum` as a request to train."""
    if len([name for name in op.onnx_node.output if name]) > 1:
        raise NotImplementedError("BatchNormalization in training mode below opset 14")
    scale, bias, mean, variance = [_along_channels(item, x.ndim) for item in statistics]
    normal = (x - mean) / np.sqrt(variance + _attribute(op, "epsilon", 1e-5))
    return ((normal * scale + bias).astype(x.dtype),)


def _along_channels(statistic: Any, rank: int) -> Any:
    """Return a statistic in float64, shaped to broadcast over an input of this rank from axis 1 on."""
    trailing = (1,) * (rank - 1 - statistic.ndim)
    return statistic.reshape(statistic.shape + trailing).astype(np.float64)


def _dequantize(op: Any, x: Any, scale: Any, zero_point: Any = None, **_: Any) -> Any:
    """Compute DequantizeLinear, which the reference lacks below opset 19."""
    shape = [1] * x.ndim
    if scale.size > 1:
        shape[_attribute(op, "axis", 1)] = -1
    steps = x.astype(np.int64)
    if zero_point is not None:
        steps = steps - zero_point.reshape(shape).astype(np.int64)
    return (np.asarray(steps.astype(np.float32) * scale.reshape(shape)),)
