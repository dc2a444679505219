"""The answer of `plan`."""

from onnx_matrix.matrix import Matrix
from onnx_matrix.reports.document import ScreenBlock, Summary, Text
from onnx_matrix.reports.text import counted, fold_names


def summary(matrix: Matrix) -> Summary:
    optional = set(matrix.optional)
    cells: list[ScreenBlock] = []
    for cell in matrix.cells:
        cells.append(Text(f"{cell}  (optional)" if cell in optional else str(cell), "line"))
    names = fold_names([entry.source.name for entry in matrix.cases], 8)
    total = f"{counted(len(matrix.cells), 'cell')} for {counted(len(matrix.cases), 'case')}: {names}"
    return [cells, [Text(total)]]
