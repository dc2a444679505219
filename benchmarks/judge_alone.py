"""Compares two files of float32 values. Usage: python judge_alone.py ours|numpy FOLDER"""

import sys
from pathlib import Path

folder = Path(sys.argv[2])
if sys.argv[1] == "numpy":
    import numpy as np

    got, golden = (np.fromfile(folder / name, np.float32) for name in ("got", "golden"))
    np.testing.assert_allclose(got, golden, rtol=1e-4, atol=1e-5)
else:
    from onnx_matrix.judging.comparison import CompareSettings, compare
    from onnx_matrix.storage import Blobs
    from onnx_matrix.values import Value

    shape = ((folder / "got").stat().st_size // 4,)
    ours, theirs = ([{"y": Value("tensor", "float32", shape, name)}] for name in ("got", "golden"))
    found = compare(ours, theirs, CompareSettings(Blobs(folder)))
    sys.exit(bool(found.differences) or not found.errors[0]["y"])
