"""Compares two files of float32 values. Usage: python judge_alone.py ours|numpy FOLDER"""

import sys
from pathlib import Path

folder = Path(sys.argv[2])
if sys.argv[1] == "numpy":
    import numpy as np

    got = np.fromfile(folder / "got", np.float32)
    golden = np.fromfile(folder / "golden", np.float32)
    np.testing.assert_allclose(got, golden, rtol=1e-4, atol=1e-5)
else:
    from onnx_matrix.judging.comparison import compare
    from onnx_matrix.judging.settings import CompareSettings
    from onnx_matrix.storage import Blobs
    from onnx_matrix.values import Value

    shape = ((folder / "got").stat().st_size // 4,)
    # As in a run, where both were hashed as they were written.
    blobs = Blobs(folder)
    blobs.trust("got")
    blobs.trust("golden")
    got = [{"y": Value("tensor", "float32", shape, "got")}]
    golden = [{"y": Value("tensor", "float32", shape, "golden")}]
    comparison = compare(got, golden, CompareSettings(blobs))
    sys.exit(bool(comparison.differences) or not comparison.errors[0]["y"])
