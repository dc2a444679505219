"""Runs onnx.reference at a higher precision than the model's, where its own rounding would be the worst.

It sums in the tensor's type, so that 4,096 float16 ones make 2,048, and it rounds after every operator.
"""

from __future__ import annotations

from typing import Any, Callable, Iterator

import numpy as np

NARROW = ("float16", "bfloat16")
# numpy sums along any axis but the last one by one, which float32 does not bear for long.
_SUMMING = {"CumSum", "GlobalAveragePool", "InstanceNormalization", "LayerNormalization", "LogSoftmax"}
_SUMMING |= {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "ReduceSum"}
_SUMMING |= {"ReduceSumSquare", "Softmax"}
_ACCUMULATING = _SUMMING | {"AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "Einsum", "Gemm"}
_ACCUMULATING |= {"GlobalLpPool", "LpNormalization", "LpPool", "LRN", "MatMul", "Mean", "ReduceProd", "Sum"}
# For these the type of an operand is part of the meaning.
_TYPE_BOUND = {"BitCast", "CastLike", "QuantizeLinear"}


class Widening:
    """While `throughout`, 16-bit floats stay in float32 between operators; otherwise only within sums."""

    def __init__(self, evaluator: Any) -> None:
        nodes = list(_nodes(evaluator))
        self.throughout = not _TYPE_BOUND & {node.onnx_node.op_type for node in nodes}
        self.widened = False
        for node in nodes:
            if node.onnx_node.domain in ("", "ai.onnx", "com.microsoft"):
                node.run = self._widen(node.run, node.onnx_node)

    def _widen(self, run: Callable[..., Any], node: Any) -> Callable[..., Any]:
        def wide_run(*inputs: Any, **settings: Any) -> Any:
            if self.throughout and any(_dtype(item) in NARROW for item in inputs):
                self.widened = True
                inputs = _cast(inputs, NARROW, np.float32)
            dtype = _dtype(inputs[0]) if inputs else ""
            if dtype == "float32" and node.op_type in _SUMMING and len(node.output) == 1:
                outputs = run(*_cast(inputs, ("float32",), np.float64), **settings)
                return _cast(outputs, ("float64",), np.float32)
            training = node.op_type == "BatchNormalization" and len(node.output) > 1
            if dtype in NARROW and node.op_type in _ACCUMULATING and not training:
                first, *rest = run(*_cast(inputs, NARROW, np.float32), **settings)
                return (first.astype(inputs[0].dtype), *rest)
            return run(*inputs, **settings)

        return wide_run


def _nodes(evaluator: Any) -> Iterator[Any]:
    for node in evaluator.rt_nodes_:
        yield node
        for attribute in node.onnx_node.attribute:
            body = getattr(node, attribute.name, None)
            if hasattr(body, "rt_nodes_"):
                yield from _nodes(body)


def _dtype(item: Any) -> str:
    return item.dtype.name if isinstance(item, np.ndarray) else ""


def _cast(items: Any, dtypes: tuple[str, ...], to: Any) -> tuple[Any, ...]:
    return tuple(item.astype(to) if _dtype(item) in dtypes else item for item in items)


def narrow(item: Any, kind: Any) -> Any:
    """Return an output in the 16-bit type that the graph declares for it."""
    from onnx import TensorProto, helper

    which = kind.WhichOneof("value")
    if which in ("sequence_type", "optional_type"):
        inner = getattr(kind, which).elem_type
        if which == "sequence_type" and isinstance(item, list):
            return [narrow(member, inner) for member in item]
        return narrow(item, inner)
    declared = kind.tensor_type.elem_type
    if _dtype(item) == "float32" and declared in (TensorProto.FLOAT16, TensorProto.BFLOAT16):
        return item.astype(helper.tensor_dtype_to_np_dtype(declared))
    return item
