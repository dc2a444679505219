"""Samples that end in each way, for a batch on a real runtime."""

import numpy as np
import onnx
from onnx import numpy_helper

from onnx_matrix.generator import Sample
from support import CASES, text_model

_NEG = "g (float[2] x) => (float[2] y) { y = Neg(x) }"
_X = np.float32([1, 2])


def sample(model, inputs, expected):
    """A sample whose outputs must be exact."""
    model = text_model(model) if isinstance(model, str) else model
    operators = tuple(sorted({node.op_type for node in model.graph.node}))
    return Sample("sample", model, inputs, expected, {}, operators)


def sample_of_case(name):
    model = onnx.load(CASES / name / "model.onnx")

    def side(entries, prefix):
        files = sorted((CASES / name / "test_data_set_0").glob(f"{prefix}_*.pb"))
        tensors = [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
        return {entry.name: tensor for entry, tensor in zip(entries, tensors, strict=False)}

    return sample(model, side(model.graph.input, "input"), side(model.graph.output, "output"))


RIGHT = sample(_NEG, {"x": _X}, {"y": -_X})
WRONG = sample(_NEG, {"x": _X}, {"y": _X})
UNSUPPORTED = sample(text_model(_NEG, opset=999), {"x": _X}, {"y": -_X})
FAILING = sample(
    "g (float[2] x, int64[1] s) => (float[N] y) { y = Reshape(x, s) }",
    {"x": _X, "s": np.int64([3])},
    {"y": _X},
)
ENDLESS = sample(
    """g (int64 n, bool go, float[2] x) => (float[2] y) {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {
            d = Identity(c) w = Neg(v)
        }>
    }""",
    {"n": np.array(1 << 62, np.int64), "go": np.array(True), "x": _X},
    {"y": _X},
)
# On ONNX Runtime 1.21.0.
CRASHING = sample_of_case("transpose-cast-matmul")


def assert_each_ends_its_own_way(screener, cell, **others):
    """Screen a right sample after each that is not. `others` gives further samples by their state."""
    odd_ones = {"different": WRONG, "unsupported": UNSUPPORTED, "error": FAILING, **others}
    samples = []
    states = []
    for state, odd_one in odd_ones.items():
        samples += [odd_one, RIGHT]
        states += [state, "same"]
    results = screener.screen(cell, samples)
    assert [result.state for result in results] == states, results
