"""A small residual CNN in each form that a quantiser writes."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

FORMS = ("int8", "uint8", "operators", "dynamic")
SHAPE = (1, 3, 24, 24)
CHANNELS = 8
WEIGHT_SCALE = np.float32(0.0031)


def cnn(form, bias=1.0, peak=60):
    """Return the model. The bias of its node `second` is multiplied by `bias`. Weights reach `peak` steps."""
    builder = _Builder(form, peak)
    first = builder.conv("first", builder.round("x"), SHAPE[1])
    pooled = builder.plain("pool", "AveragePool", [first], kernel_shape=[2, 2], strides=[2, 2])
    second = builder.conv("second", pooled, CHANNELS, bias)
    joined = builder.plain("join", "Add", [pooled, second])
    return builder.finish(builder.conv("third", joined, CHANNELS))


def save_cnn(path, form, **settings):
    onnx.save(cnn(form, **settings), path)
    return path


class _Builder:
    """Tensors pass from layer to layer rounded, except in the dynamic form."""

    def __init__(self, form, peak):
        self.form = form
        self.peak = peak
        self.graph = onnx.GraphProto(name="cnn")
        self.random = np.random.default_rng(0)
        self.scales = {}
        self.zero = self.constant("zero", np.int8(-5) if form == "int8" else np.uint8(123))

    def constant(self, name, value):
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def node(self, name, op, inputs, **attributes):
        self.graph.node.append(helper.make_node(op, inputs, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def scale(self, tensor):
        """Give a tensor its scale, and return the names of that and of its zero point."""
        if tensor not in self.scales:
            # The pool keeps its input's scale, so that its means are often ties.
            self.scales[tensor] = np.float32(0.031 if len(self.scales) < 3 else 0.011 * len(self.scales))
            self.constant(f"{tensor}_scale", self.scales[tensor])
        return [f"{tensor}_scale", self.zero]

    def round(self, tensor):
        if self.form == "dynamic":
            return tensor
        return self.node(f"{tensor}_q", "QuantizeLinear", [tensor, *self.scale(f"{tensor}_q_out")])

    def real(self, reader, tensor):
        if self.form == "dynamic":
            return tensor
        return self.node(f"{tensor}_for_{reader}", "DequantizeLinear", [tensor, *self.scale(tensor)])

    def plain(self, name, op, inputs, **attributes):
        if self.form != "operators":
            values = [self.real(name, tensor) for tensor in inputs]
            return self.round(self.node(name, op, values, **attributes))
        operands = []
        for tensor in inputs:
            operands += [tensor, *self.scale(tensor)]
        operands += self.scale(f"{name}_out")
        return self.node(name, f"QLinear{op}", operands, domain="com.microsoft", **attributes)

    def conv(self, name, data, channels, bias_factor=1.0):
        steps = self.random.integers(
            -self.peak, self.peak, (CHANNELS, channels, 3, 3), np.int8, endpoint=True
        )
        bias = self.random.normal(0, 0.2, CHANNELS) * bias_factor
        if self.form == "dynamic":
            return self.dynamic_conv(name, data, steps, bias)
        weight = [
            self.constant(f"{name}_w", steps),
            self.constant(f"{name}_w_scale", WEIGHT_SCALE),
            self.constant(f"{name}_w_zero", np.int8(0)),
        ]
        bias_scale = self.scales[data] * WEIGHT_SCALE
        bias_steps = self.constant(f"{name}_b", np.rint(bias / bias_scale).astype(np.int32))
        if self.form == "operators":
            operands = [data, *self.scale(data), *weight, *self.scale(f"{name}_out"), bias_steps]
            return self.node(name, "QLinearConv", operands, pads=[1] * 4)
        bias_operands = [bias_steps, self.constant(f"{name}_b_scale", bias_scale)]
        values = [
            self.real(name, data),
            self.node(f"{name}_weight", "DequantizeLinear", weight),
            self.node(f"{name}_bias", "DequantizeLinear", bias_operands),
        ]
        return self.round(self.node(name, "Conv", values, pads=[1] * 4))

    def dynamic_conv(self, name, data, steps, bias):
        rounded, scale, zero = f"{name}_steps", f"{name}_scale", f"{name}_zero"
        self.graph.node.append(helper.make_node("DynamicQuantizeLinear", [data], [rounded, scale, zero]))
        weight = self.constant(f"{name}_w", (steps.astype(np.int32) + 128).astype(np.uint8))
        operands = [rounded, weight, zero, self.constant(f"{name}_w_zero", np.uint8(128))]
        sums = self.node(f"{name}_sums", "ConvInteger", operands, pads=[1] * 4)
        floats = self.node(f"{name}_floats", "Cast", [sums], to=onnx.TensorProto.FLOAT)
        factor = self.node(f"{name}_factor", "Mul", [scale, self.constant(f"{name}_w_scale", WEIGHT_SCALE)])
        scaled = self.node(f"{name}_scaled", "Mul", [floats, factor])
        return self.node(
            name, "Add", [scaled, self.constant(f"{name}_b", np.float32(bias).reshape(-1, 1, 1))]
        )

    def finish(self, last):
        self.real("y", last)
        self.graph.node[-1].output[0] = "y"
        self.graph.input.append(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, SHAPE))
        self.graph.output.append(
            helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, (1, CHANNELS, 12, 12))
        )
        opsets = [helper.make_opsetid("", 17)]
        if self.form == "operators":
            opsets.append(helper.make_opsetid("com.microsoft", 1))
        return helper.make_model(self.graph, ir_version=8, opset_imports=opsets)
