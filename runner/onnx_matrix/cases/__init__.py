"""Models, inputs and expected outputs: reading and generating. Importing this loads no numpy."""

from onnx_matrix.cases.case import Case, CaseSource, DataSet, Generation, InputRule, Model, Rollout
from onnx_matrix.graph.ports import Port

__all__ = ["Case", "CaseSource", "DataSet", "Generation", "InputRule", "Model", "Port", "Rollout"]
