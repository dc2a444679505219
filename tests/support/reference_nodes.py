"""Runs one node on the reference, with the operators that onnx-matrix supplies."""

import numpy as np
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from onnx_matrix.worker.adapters import reference_fixes

ML = "ai.onnx.ml"
MICROSOFT = "com.microsoft"


def run_node(op, inputs, domain="", outputs=("y",), opset=1, **attributes):
    """Return the one output that has a name, or a list of several. An input that is None is omitted."""
    names = ["" if item is None else f"x{number}" for number, item in enumerate(inputs)]
    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            attributes[name] = numpy_helper.from_array(value)
    node = helper.make_node(op, names, outputs, domain=domain, **attributes)
    feeds = {name: item for name, item in zip(names, inputs, strict=True) if name}
    results = evaluate(node, {domain: opset, "": 17}, feeds)
    return results[0] if len(results) == 1 else results


def evaluate(node, opsets, feeds):
    graph = helper.make_graph([node], "one node", [], [])
    evaluator = ReferenceEvaluator(graph, opsets=opsets, new_ops=reference_fixes.operators(17, opsets))
    with np.errstate(all="ignore"):
        return evaluator.run([name for name in node.output if name], feeds)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def assert_close(got, want, dtype=np.float32):
    np.testing.assert_allclose(got, np.asarray(want, dtype), rtol=2e-5, atol=2e-6, strict=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-np.asarray(x, np.float64)))


def softmax(x):
    powers = np.exp(np.asarray(x, np.float64))
    return powers / powers.sum(axis=-1, keepdims=True)
