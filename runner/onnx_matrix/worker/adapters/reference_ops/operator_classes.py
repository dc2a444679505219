"""Turns a plain function into an operator of onnx.reference.

The function takes the node's inputs by position and its attributes by keyword, and also `opset` if it names
that. It returns one value or a tuple, with None for an output that it does not compute. A node with any other
input, attribute or output is declined, and so is one for which the function raises NotImplementedError.
"""

from __future__ import annotations

import inspect
from typing import Any, Callable

from onnx.reference.op_run import OpRun

# A later opset may give an operator another meaning.
_NEWEST_OPSETS = {"ai.onnx.ml": 5, "com.microsoft": 1}


def operator_class(domain: str, name: str, function: Callable[..., Any]) -> Any:
    members = {"op_domain": domain, "function": staticmethod(function)}
    return type(name, (_Operator,), members)


class _Operator(OpRun):
    # With no schema the evaluator adds no defaults, which it would take from any operator of the same name.
    op_schema = None
    function: Callable[..., Any]

    def __init__(self, onnx_node: Any, run_params: dict[str, Any]) -> None:
        super().__init__(onnx_node, run_params)
        opset = run_params["opsets"][self.op_domain]
        if opset > _NEWEST_OPSETS.get(self.op_domain, opset):
            raise self._refusal(f"opset {opset}")
        parameters = inspect.signature(self.function).parameters
        self._settings = {"opset": opset} if "opset" in parameters else {}
        self._input_count = _count_without_omitted_tail(onnx_node.input)
        self._require_known(parameters)

    def _require_known(self, parameters: Any) -> None:
        """Decline a node that has an attribute or an input which the function does not take."""
        kinds = [parameter.kind for parameter in parameters.values()]
        keywords = {name for name, kind in zip(parameters, kinds) if kind == inspect.Parameter.KEYWORD_ONLY}
        unknown = {attribute.name for attribute in self.onnx_node.attribute} - keywords
        if unknown and inspect.Parameter.VAR_KEYWORD not in kinds:
            raise self._refusal(f"the attribute {min(unknown)}")
        is_variadic = inspect.Parameter.VAR_POSITIONAL in kinds
        if not is_variadic and self._input_count > kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD):
            raise self._refusal(f"{self._input_count} inputs")

    def _run(self, *inputs: Any, **attributes: Any) -> Any:
        # Older evaluators pass the last omitted output in place of an omitted input.
        given = [item if name else None for name, item in zip(self.onnx_node.input, inputs)]
        try:
            results = self.function(*given[: self._input_count], **attributes, **self._settings)
        except NotImplementedError as error:
            raise self._refusal(str(error)) from None
        computed = dict(enumerate(results if isinstance(results, tuple) else (results,)))
        outputs = []
        for position, name in enumerate(self.onnx_node.output):
            if name and computed.get(position) is None:
                raise self._refusal(f"output {position}")
            outputs.append(computed[position] if name else None)
        return tuple(outputs)

    def _check_and_fix_outputs(self, res: Any) -> Any:
        """Let None stand for an omitted output, which the evaluator's own check refuses."""
        check = super()._check_and_fix_outputs
        return tuple(None if item is None else check((item,))[0] for item in res)

    def _refusal(self, form: str) -> NotImplementedError:
        return NotImplementedError(f"No implementation for operator {self.onnx_node.op_type!r} with {form}")


def _count_without_omitted_tail(names: Any) -> int:
    return max((position + 1 for position, name in enumerate(names) if name), default=0)
