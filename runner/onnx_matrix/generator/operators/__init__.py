"""The table of operators. Each module has the entries of one family."""

from onnx_matrix.generator.operators import elementwise
from onnx_matrix.generator.operators.entry import Entry

OPERATORS: dict[str, Entry] = {**elementwise.ENTRIES}
