import runpy

import numpy as np
import pytest

from onnx_matrix import storage
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.bundle import repro
from support import read_case, text_model, write_case


@pytest.mark.usefixtures("empty_cache")
def test_the_script_holds_scores_beside_pixels_to_their_own_size(tmp_path):
    rows = np.random.default_rng(0).uniform(200, 640, (20, 15)).astype(np.float32)
    rows[:, 4] /= 1000
    rows[0, :2] = np.nan, np.inf
    model = text_model("g (float[20,15] x) => (float[20,15] y) { y = Abs(x) }")
    case = read_case(write_case(tmp_path / "case", model, [rows], [rows]))
    repro.write(case, Cell("ort", "1.20.1"), tmp_path, storage.cached_blobs())
    same = runpy.run_path(str(tmp_path / repro.SCRIPT))["same"]
    assert same(rows * np.float32(1 + 1e-6), "output_0")
    for place, value in (((3, 4), rows[3, 4] + 0.01), ((0, 0), 1), ((0, 1), 1)):
        wrong = rows.copy()
        wrong[place] = value
        assert not same(wrong, "output_0")
