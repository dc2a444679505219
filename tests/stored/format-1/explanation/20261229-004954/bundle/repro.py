"""Runs model.onnx and compares its outputs with the expected ones. Exits 1 if they differ."""

import os
import sys

import numpy as np

HERE = os.path.dirname(os.path.abspath(__file__))
# Each name's array in data.npz; a list is a sequence, and None an empty optional.
INPUTS = {'x': 'input_0'}
EXPECTED = {'y': 'output_0'}
# Each float array's atol and rtol.
TOLERANCES = {'output_0': (0.0006, 0.0001)}


def run(model_path, feeds):
    import os

    os.environ['ORT_DISABLE_TELEMETRY'] = '1'
    import onnxruntime as ort

    print('onnxruntime', ort.__version__)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model_path, options, providers=['CPUExecutionProvider'])
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feeds)))


def load(key):
    if not isinstance(key, str):
        return key and [load(member) for member in key]
    array = np.load(os.path.join(HERE, "data.npz"))[key]
    return array.astype(object) if array.dtype.kind == "U" else array


def same(got, key):
    if not isinstance(key, str):
        if key is None or not isinstance(got, list):
            return got is None and key is None
        return len(got) == len(key) and all(same(*pair) for pair in zip(got, key))
    got, expected = np.asarray(got), load(key)
    got = got.astype(object) if got.dtype.kind == "U" else got
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return False
    if key not in TOLERANCES:
        return np.array_equal(got, expected)
    atol, rtol = TOLERANCES[key]
    wide = np.result_type(expected.dtype, np.float64)
    return np.allclose(got.astype(wide), expected.astype(wide), rtol, atol, equal_nan=True)


def main():
    model = sys.argv[1] if len(sys.argv) > 1 else "model.onnx"
    outputs = run(os.path.join(HERE, model), {name: load(key) for name, key in INPUTS.items()})
    wrong = [name for name, key in EXPECTED.items() if name not in outputs or not same(outputs[name], key)]
    for name in wrong:
        print("%s is wrong\ngot:\n%r\nexpected:\n%r" % (name, outputs.get(name), load(EXPECTED[name])))
    print("FAIL" if wrong else "PASS")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
