"""Writes quantised.onnx: 400 small convolutions in QDQ form, which ONNX Runtime loads slowly from 1.15 on."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

LAYERS = 400
CHANNELS = 4


def main() -> None:
    random = np.random.default_rng(1)
    weights = {"step": np.float32(0.04), "middle": np.uint8(128), "zero": np.int8(0)}
    nodes = [helper.make_node("QuantizeLinear", ["x", "step", "middle"], ["bytes0"])]
    for layer in range(LAYERS):
        weights[f"kernel{layer}"] = random.integers(-60, 61, (CHANNELS, CHANNELS, 3, 3), np.int8)
        weights[f"scale{layer}"] = np.float32(0.005)
        nodes += [
            helper.make_node("DequantizeLinear", [f"bytes{layer}", "step", "middle"], [f"in{layer}"]),
            helper.make_node("DequantizeLinear", [f"kernel{layer}", f"scale{layer}", "zero"], [f"w{layer}"]),
            helper.make_node("Conv", [f"in{layer}", f"w{layer}"], [f"out{layer}"], pads=[1, 1, 1, 1]),
            helper.make_node("QuantizeLinear", [f"out{layer}", "step", "middle"], [f"bytes{layer + 1}"]),
        ]
    nodes.append(helper.make_node("DequantizeLinear", [f"bytes{LAYERS}", "step", "middle"], ["y"]))
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, CHANNELS, 16, 16]) for name in "xy"
    )
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "quantised", [x], [y], tensors)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, "quantised.onnx")


if __name__ == "__main__":
    main()
