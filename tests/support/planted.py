"""Larger models with the Pad + AveragePool fault of ONNX Runtime 1.19.0 to 1.20.1 planted in them."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def side_branch(size):
    """About `size` unnamed nodes in two chains that meet in an If. One chain holds the fault."""
    nodes, ends = [], {"main": "x", "side": "x"}
    for step in range((size - 4) // 2):
        for branch in ends:
            op = ("Neg", "Sin")[step % 2] if step % 25 < 2 else "Neg"
            nodes.append(helper.make_node(op, [ends[branch]], [f"{branch}{step}"]))
            ends[branch] = f"{branch}{step}"
        if step == size // 5:
            # The omitted input is not the Pad's, since such a Pad is never fused.
            nodes.append(helper.make_node("Clip", [ends["side"], "", ""], ["clipped"]))
            nodes.append(helper.make_node("Pad", ["clipped", "pads"], ["padded"]))
            nodes.append(
                helper.make_node("AveragePool", ["padded"], ["pooled"], kernel_shape=[3, 3], pads=[0] * 4)
            )
            ends["side"] = "pooled"
    image = ["batch", 2, 6, 6]

    def body(op):
        result = helper.make_tensor_value_info(op, TensorProto.FLOAT, image)
        return helper.make_graph([helper.make_node(op, list(ends.values()), [op])], op, [], [result])

    nodes.append(
        helper.make_node("If", ["flag"], ["joined"], then_branch=body("Add"), else_branch=body("Sub"))
    )
    nodes.append(helper.make_node("Mul", ["joined", "gain"], ["y"]))
    graph = helper.make_graph(
        nodes,
        "side_branch",
        [
            helper.make_tensor_value_info("x", TensorProto.FLOAT, image),
            helper.make_tensor_value_info("flag", TensorProto.BOOL, []),
        ],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, image)],
        [
            numpy_helper.from_array(np.array([0, 0, 1, 1, 0, 0, 1, 1]), "pads"),
            numpy_helper.from_array(np.full((2, 6, 6), 1.5, np.float32), "gain"),
        ],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def side_branch_inputs(seed=0):
    return [np.random.default_rng(seed).uniform(0.5, 1.5, (3, 2, 6, 6)).astype(np.float32), np.array(True)]
