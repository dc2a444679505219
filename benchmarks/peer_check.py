"""The check for Polygraphy's reducer: does its candidate differ between optimisation on and off?

One bare process is the quickest check that it can be given.
"""

import sys

import numpy as np
import onnxruntime as ort

outputs = []
for level in (ort.GraphOptimizationLevel.ORT_ENABLE_ALL, ort.GraphOptimizationLevel.ORT_DISABLE_ALL):
    options = ort.SessionOptions()
    options.graph_optimization_level = level
    session = ort.InferenceSession("polygraphy_debug.onnx", options, providers=["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    feeds = {entry.name: random.normal(size=entry.shape).astype(np.float32) for entry in session.get_inputs()}
    outputs.append(session.run(None, feeds))
sys.exit(not all(np.allclose(*pair, rtol=1e-4, atol=1e-5) for pair in zip(*outputs, strict=True)))
