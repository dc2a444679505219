"""onnx.reference, with its known faults worked round unless `fixes=off`."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ..adapter import Job, Unsupported
from ..codec import Raw
from ..onnx_files import load_model
from .reference_precision import Widening, narrow


def load() -> str:
    import onnx
    import onnx.reference
    import onnx.reference.ops

    return str(onnx.__version__)


def open_model(job: Job) -> Session:
    import onnx
    from onnx.reference import ReferenceEvaluator

    from . import reference_fixes

    model = load_model(job["model"])
    versions = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    opset = max(versions, default=0)
    if opset > onnx.defs.onnx_opset_version():
        raise Unsupported(f"onnx {onnx.__version__} does not know opset {opset}.")
    fix = job["options"].get("fixes", "on") == "on"
    try:
        if fix and model.functions:
            model = reference_fixes.inline_functions(model)
        domains = [entry.domain for entry in model.opset_import]
        evaluator = ReferenceEvaluator(
            model, new_ops=reference_fixes.operators(opset, domains) if fix else None
        )
    except NotImplementedError as error:
        raise Unsupported(str(error).partition(", known")[0][:300]) from None
    except RuntimeError as error:
        if "No implementation" in str(error) or "No registered implementation" in str(error):
            raise Unsupported(str(error)[:300]) from None
        raise
    return Session(evaluator, model, Widening(evaluator) if fix else None)


class Session:
    def __init__(self, evaluator: Any, model: Any, widening: Widening | None) -> None:
        self._evaluator = evaluator
        self._widening = widening
        self._types = {output.name: output.type for output in model.graph.output}

    def run(self, feeds: dict[str, Any]) -> dict[str, Any]:
        feeds = copy.deepcopy(feeds)  # numpy's operations return views, so an output may lie in an input
        try:
            with np.errstate(all="ignore"):
                return self._outputs({name: _feed(item) for name, item in feeds.items()})
        except (NotImplementedError, ImportError) as error:
            raise Unsupported(str(error)) from None

    def _outputs(self, feeds: dict[str, Any]) -> dict[str, Any]:
        widening = self._widening
        try:
            items = self._evaluator.run(list(self._types), feeds)
        except Exception:
            if not (widening and widening.throughout and widening.widened):
                raise
            # Some operator holds on to the declared type.
            widening.throughout = False
            return self._outputs(feeds)
        outputs = {
            name: _unwrap_optional(item, kind) for (name, kind), item in zip(self._types.items(), items)
        }
        if widening and widening.widened:
            return {name: narrow(item, self._types[name]) for name, item in outputs.items()}
        return outputs

    def facts(self) -> dict[str, str]:
        return {}

    def close(self) -> None:
        del self._evaluator


def _feed(item: Any) -> Any:
    if not isinstance(item, Raw):
        return item
    import ml_dtypes

    return item.bits.view(getattr(ml_dtypes, item.dtype))


def _unwrap_optional(item: Any, kind: Any) -> Any:
    """Return an optional's content. The evaluator gives an optional tensor as a list of one."""
    if not (kind.HasField("optional_type") and isinstance(item, list) and len(item) == 1):
        return item
    holds_tensor = kind.optional_type.elem_type.HasField("tensor_type")
    if holds_tensor or not hasattr(item[0], "dtype"):
        return item[0]
    return item
