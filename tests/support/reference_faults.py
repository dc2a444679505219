"""Models that onnx.reference 1.24 gets wrong or cannot run, each with its input `x` and its right output."""

import numpy as np

from support import text_model
from support.verdicts import f32, normal

X = normal(2, 2, 3)
_ROWS = X.reshape(2, 6)
_SOFTMAX = (np.exp(_ROWS) / np.exp(_ROWS).sum(1, keepdims=True)).reshape(X.shape)
_PORTS = "g (float[2,2,3] x) => (float[2,2,3] y)"
_STATISTICS = "<float[2] s = {2, 3}, float[2] b = {1, -1}, float[2] m = {0.5, 0}, float[2] v = {4, 0.25}>"
_NORMALISED = np.stack([X[:, 0] + 0.5, 6 * X[:, 1] - 1], axis=1)
_BRANCH = "b () => (float[2,2,3] r) { r = Softmax(x) }"
_LOOP = """g (float[2,2,3] x) => (float[2,2,2,3] y) <int64 n = {2}, bool yes = {1}> {
    last, y = Loop(n, CONDITION, x) <body = b (int64 i, bool c, float[2,2,3] a)
        => (bool more, float[2,2,3] twice, float[2,2,3] seen) {
        more = Identity(c) twice = Add(a, a) seen = Identity(a) }> }"""
_STEPS = np.uint8([[0, 10], [200, 255]])

FAULTS = {
    "softmax": (text_model(f"{_PORTS} {{ y = Softmax(x) }}", 11), X, _SOFTMAX),
    "logsoftmax": (text_model(f"{_PORTS} {{ y = LogSoftmax<axis=-2>(x) }}", 11), X, np.log(_SOFTMAX)),
    "hardmax": (
        text_model(f"{_PORTS} {{ y = Hardmax(x) }}", 11),
        X,
        np.float32(X.max((1, 2), keepdims=True) == X),
    ),
    "softmax-in-a-branch": (
        text_model(
            f"{_PORTS} <bool c = {{1}}> {{ y = If(c) <then_branch = {_BRANCH}, else_branch = {_BRANCH}> }}",
            11,
        ),
        X,
        _SOFTMAX,
    ),
    "softmax-in-a-function": (
        text_model(
            f"{_PORTS} {{ y = own.F(x) }}"
            '<domain: "own", opset_import: ["" : 11]> F (a) => (b) { b = Softmax(a) }',
            11,
            domains=', "own" : 1',
        ),
        X,
        _SOFTMAX,
    ),
    "batchnorm": (
        text_model(f"{_PORTS} {_STATISTICS} {{ y = BatchNormalization<epsilon=0.0>(x, s, b, m, v) }}", 9),
        X,
        _NORMALISED,
    ),
    "dequantize": (
        text_model(
            "g (uint8[2,2] x) => (float[2,2] y) <float[2] s = {0.5, 2}, uint8[2] z = {10, 250}>"
            "{ y = DequantizeLinear<axis=0>(x, s, z) }",
            13,
        ),
        _STEPS,
        f32([-5, 0], [-100, 10]),
    ),
    "quantize-far-values": (
        text_model(
            "g (float[2,2] x) => (int8[2,2] y) <float[2] s = {0.5, 2}, int8[2] z = {-7, 7}>"
            "{ y = QuantizeLinear<axis=0>(x, s, z) }",
            13,
        ),
        f32([1e10, -1e10], [1e30, 4]),
        np.int8([[127, -128], [127, 9]]),
    ),
    "pool-under-ceil-mode": (
        text_model(
            "g (float[1,1,5] x) => (float[1,1,2] y)"
            "{ y = LpPool<kernel_shape=[4], strides=[3], ceil_mode=1, p=1>(x) }",
            18,
        ),
        f32([[1, 2, 3, 4, 5]]),
        f32([[10, 9]]),
    ),
    "uneven-padding": (
        text_model(
            "g (float[1,1,1,2] x) => (float[1,1,2,1] y){ y = MaxPool<kernel_shape=[2,2], pads=[1,0,1,0]>(x) }"
        ),
        f32([[[1, 2]]]),
        f32([[[2], [2]]]),
    ),
    "grouped-transposed-convolution": (
        text_model(
            "g (float[1,2,1] x) => (float[1,2,1] y) <float[2,1,1] w = {1, 2}, float[2] b = {10, 20}>"
            "{ y = ConvTranspose<group=2>(x, w, b) }"
        ),
        f32([[1], [3]]),
        f32([[11], [26]]),
    ),
    "integer-sum-of-squares": (
        text_model("g (int32[2,2] x) => (int32[2,1] y) { y = ReduceSumSquare<axes=[-1]>(x) }"),
        np.int32([[1, 2], [3, -4]]),
        np.int32([[5], [25]]),
    ),
    "insert-at-the-end": (
        text_model(
            "g (float[1] x) => (float[2] y) <int64 end = {1}> { n = Neg(x) s = SequenceConstruct(x)"
            " longer = SequenceInsert(s, n, end) y = ConcatFromSequence<axis=0>(longer) }"
        ),
        np.float32([3]),
        np.float32([3, -3]),
    ),
    "float16-sum": (
        text_model("g (float16[4096,2] x) => (float16[1,2] y) { y = ReduceSum<axes=[0]>(x) }", 11),
        np.ones((4096, 2), np.float16),
        np.float16([[4096, 4096]]),
    ),
    "float16-between-operators": (
        text_model("g (float16[2] x) => (float16[2] y) { s = Mul(x, x) y = Sqrt(s) }"),
        np.float16([300, 3]),
        np.float16([300, 3]),
    ),
    "loop-scan-output": (text_model(_LOOP.replace("CONDITION", "yes")), X, np.stack([X, 2 * X])),
    "loop-without-condition": (text_model(_LOOP.replace("CONDITION", "")), X, np.stack([X, 2 * X])),
}
