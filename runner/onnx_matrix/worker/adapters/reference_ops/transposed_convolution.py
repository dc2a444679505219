"""ConvTranspose. The reference's own is wrong for groups, and for `output_shape`."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from .windows import Axis, split_padding, taps, unpadded


def conv_transpose(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Any:
    rank = x.ndim - 2
    if kernel_shape and tuple(kernel_shape) != w.shape[2:]:
        raise ValueError(f"kernel_shape is {list(kernel_shape)}, and the weights have {list(w.shape[2:])}.")
    axes = []
    for position, count in enumerate(x.shape[2:]):
        kernel = w.shape[2 + position]
        stride = strides[position] if strides else 1
        dilation = dilations[position] if dilations else 1
        whole = (count - 1) * stride + (kernel - 1) * dilation + 1
        whole += output_padding[position] if output_padding else 0
        before, after = (pads[position], pads[position + rank]) if pads else (0, 0)
        if output_shape or auto_pad.startswith("SAME"):
            wanted = output_shape[position - rank] if output_shape else count * stride
            before, after = _padding_for(whole - wanted, auto_pad)
        axes.append(Axis(whole - before - after, kernel, stride, dilation, before, after, count))
    y = _spread(x, w, group, axes)
    if bias is not None:
        y = y + bias.reshape(-1, *[1] * rank)
    return y.astype(x.dtype)


def _padding_for(excess: int, auto_pad: str) -> tuple[int, int]:
    """Return the padding that removes the excess. ONNX's node tests add one missing element at the end."""
    if excess < -1:
        raise NotImplementedError("an output that is longer than the windows reach")
    return (0, excess) if excess < 0 else split_padding(excess, auto_pad)


def _spread(x: Any, w: Any, group: int, axes: Sequence[Axis]) -> Any:
    """Add each input element's window to the padded output, and return that without its padding."""
    batch, channels = x.shape[:2]
    maps = group * w.shape[1]
    dtype = np.float64 if x.dtype == np.float64 else np.float32
    images = x.astype(dtype).reshape(batch, group, channels // group, int(np.prod(x.shape[2:])))
    filters = w.astype(dtype).reshape(group, channels // group, w.shape[1], -1).transpose(3, 0, 2, 1)
    lengths = [max(axis.covered, axis.before + axis.length) for axis in axes]
    y = np.zeros((batch, maps, *lengths), dtype)
    for tap, matrices in zip(taps(axes), filters):
        y[tap] += (np.ascontiguousarray(matrices) @ images).reshape(batch, maps, *x.shape[2:])
    return y[unpadded(axes)]


OPERATORS = {"ConvTranspose": conv_transpose}
