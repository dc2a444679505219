"""The benchmarks' models. Expected outputs come from numpy, so few match a runtime's bit for bit."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

_ACTIVATIONS = {
    "Tanh": np.tanh,
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.log1p(np.exp(x)),
}


def _model(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')


def _write(folder: Path, model: onnx.ModelProto, x: np.ndarray, y: np.ndarray) -> Path:
    """ONNX's test layout for us, and the same arrays as .npy for the floor."""
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    for name, side, array in (("x", "input", x), ("y", "output", y)):
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"test_data_set_0/{side}_0.pb")
        np.save(folder / f"{name}.npy", array)
    return folder


def small_cases(root: Path, count: int) -> list[Path]:
    """Each is a dense layer with weights of its own."""
    folders = []
    for number in range(count):
        random = np.random.default_rng(number)
        op, function = list(_ACTIVATIONS.items())[number % len(_ACTIVATIONS)]
        x = random.normal(0, 0.5, (4, 16)).astype(np.float32)
        w = random.normal(0, 0.5, (16, 8)).astype(np.float32)
        b = random.normal(0, 0.5, (8,)).astype(np.float32)
        model = _model(
            f"g (float[4, 16] x) => (float[4, 8] y) {{ p = MatMul(x, w)\n s = Add(p, b)\n y = {op}(s) }}"
        )
        model.graph.initializer.extend([numpy_helper.from_array(w, "w"), numpy_helper.from_array(b, "b")])
        y = function(x.astype(np.float64) @ w + b).astype(np.float32)
        folders.append(_write(root / f"case{number:04}", model, x, y))
    return folders


def layered_case(folder: Path, layers: int) -> Path:
    """Equal dense layers with one set of weights, so that a run's time goes with their number."""
    random = np.random.default_rng(0)
    x = random.normal(size=(64, 256)).astype(np.float32)
    w = random.normal(0, 1 / 16, (256, 256)).astype(np.float32)
    names = ["x", *(f"h{number}" for number in range(1, layers)), "y"]
    nodes = "\n".join(f"{result} = MatMul({source}, w)" for source, result in pairwise(names))
    model = _model(f"g (float[64, 256] x) => (float[64, 256] y) {{ {nodes} }}")
    model.graph.initializer.append(numpy_helper.from_array(w, "w"))
    y = x @ np.linalg.matrix_power(w.astype(np.float64), layers)
    return _write(folder, model, x, y.astype(np.float32))


def large_case(folder: Path, rows: int) -> Path:
    """An output of rows x 10,000 floats, from a small input."""
    model = _model(
        f"g (float[1, 10000] x) => (float[{rows}, 10000] y) <int64[2] size = {{{rows}, 10000}}>"
        "{ t = Tanh(x)\n y = Expand(t, size) }"
    )
    x = np.random.default_rng(0).normal(size=(1, 10_000)).astype(np.float32)
    return _write(folder, model, x, np.tile(np.tanh(x.astype(np.float64)).astype(np.float32), (rows, 1)))
