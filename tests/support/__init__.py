"""What several test modules need: small models, cases, and the command as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from onnx_matrix import storage
from onnx_matrix.cases import CaseSource
from onnx_matrix.cases.loader import load

ROOT = Path(__file__).parents[2]
CASES = ROOT / "cases"
COMMAND = [sys.executable, "-m", "onnx_matrix"]


def text_model(graph, opset=17, ir=8, domains=""):
    """A model from ONNX's text syntax, such as `g (float[2] x) => (float[2] y) { y = Relu(x) }`."""
    import onnx.parser

    return onnx.parser.parse_model(f'<ir_version: {ir}, opset_import: ["" : {opset}{domains}]> {graph}')


def write_case(folder, model, inputs, outputs=None, data_set=0):
    """A folder in ONNX's test layout; `inputs` and `outputs` are lists of arrays in the graph's order."""
    from onnx import numpy_helper

    place = Path(folder) / f"test_data_set_{data_set}"
    place.mkdir(parents=True)
    (place.parent / "model.onnx").write_bytes(model.SerializeToString())
    for side, arrays in (("input", inputs), ("output", outputs or [])):
        for number, array in enumerate(arrays):
            tensor = numpy_helper.from_array(np.asarray(array))
            (place / f"{side}_{number}.pb").write_bytes(tensor.SerializeToString())
    return place.parent


def read_case(path, **source):
    return load(CaseSource(Path(path).stem, str(path), **source), storage.cached_blobs())


def command(*words, cwd, env=None, timeout=600):
    """Run `onnx-matrix`. Whatever the input, it must not show a traceback of its own."""
    done = subprocess.run(
        [*COMMAND, *map(str, words)],
        cwd=cwd,
        env={**os.environ, "COLUMNS": "80", **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert "onnx_matrix/cli" not in done.stderr, done.stderr
    return done


def ask(*words, **settings):
    """The exit code and the JSON answer of `onnx-matrix ... --json`."""
    done = command(*words, "--json", **settings)
    return done.returncode, json.loads(done.stdout)


def statuses(answer):
    return {(result["case"], result["cell"]): result["status"] for result in answer["results"]}
