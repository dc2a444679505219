"""The least that checking cases takes: one process that imports the runtime, runs each twice and compares.

Usage: python floor.py SITE CASE...
"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, sys.argv[1])

import numpy as np
import onnxruntime as ort

options = ort.SessionOptions()
options.intra_op_num_threads = 1
for case in sys.argv[2:]:
    session = ort.InferenceSession(f"{case}/model.onnx", options, providers=["CPUExecutionProvider"])
    x = np.load(f"{case}/x.npy")
    y = np.load(f"{case}/y.npy")
    for _ in range(2):
        (got,) = session.run(None, {"x": x})
        if not np.allclose(got, y, rtol=1e-4, atol=1e-5):
            sys.exit(f"{case} differs")
