"""The least that running a model takes: one process that imports the runtime and runs each set of inputs.

An only set is run twice.

Usage: python bare_run.py SITE MODEL INPUTS.npz...
"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, sys.argv[1])

import numpy as np
import onnxruntime as ort

options = ort.SessionOptions()
options.intra_op_num_threads = 1
session = ort.InferenceSession(sys.argv[2], options, providers=["CPUExecutionProvider"])
files = sys.argv[3:]
if len(files) == 1:
    files *= 2
for inputs in files:
    session.run(None, dict(np.load(inputs)))
