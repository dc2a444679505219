from onnx_matrix.cell import Cell
from onnx_matrix.reports.text import fold_cells


def test_a_range_never_spans_a_minor_release_that_was_not_run():
    cells = [Cell("ort", version) for version in ("1.16.3", "1.19.0", "1.19.2", "1.20.1", "1.32.0")]
    assert fold_cells(cells, cells) == ["ort@1.16.3", "ort@1.19.0..1.20.1", "ort@1.32.0"]
