"""The sliding windows of the pools and the convolutions."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, Iterator, Sequence

import numpy as np


@dataclass(frozen=True)
class Axis:
    """How windows slide along one spatial axis."""

    length: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int

    @property
    def covered(self) -> int:
        """The length from the start of the first window to the end of the last."""
        return (self.count - 1) * self.stride + (self.kernel - 1) * self.dilation + 1


def axes_of(
    lengths: Sequence[int],
    kernel_shape: Sequence[int],
    *,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> list[Axis]:
    """Return the windows along each spatial axis, from a node's attributes."""
    rank = len(lengths)
    if len(kernel_shape) != rank:
        raise ValueError(f"A kernel of shape {list(kernel_shape)} does not fit {rank} spatial axes.")
    axes = []
    for position, (length, kernel) in enumerate(zip(lengths, kernel_shape)):
        stride = strides[position] if strides else 1
        dilation = dilations[position] if dilations else 1
        reach = (kernel - 1) * dilation + 1
        before, after = 0, 0
        if auto_pad.startswith("SAME"):
            total = (length - 1) // stride * stride + reach - length
            before, after = split_padding(max(total, 0), auto_pad)
        elif pads and auto_pad != "VALID":
            before, after = pads[position], pads[position + rank]
        steps, rest = divmod(length + before + after - reach, stride)
        starts_inside = (steps + 1) * stride < before + length
        if ceil_mode and rest and auto_pad in ("NOTSET", "") and starts_inside:
            steps += 1
        elif ceil_mode and not rest and steps * stride >= before + length:
            steps -= 1
        if steps < 0:
            raise NotImplementedError("a window that is larger than the padded input")
        axes.append(Axis(length, kernel, stride, dilation, before, after, steps + 1))
    return axes


def split_padding(total: int, auto_pad: str) -> tuple[int, int]:
    """Return the padding before and after an axis. Only SAME_UPPER puts an odd one at the end."""
    half = total // 2
    return (half, total - half) if auto_pad == "SAME_UPPER" else (total - half, half)


def padded(x: Any, axes: Sequence[Axis], fill: Any) -> Any:
    """Return the input with its padding, and with room for a last window that reaches beyond that."""
    lengths = [max(axis.covered, axis.before + axis.length) for axis in axes]
    result = np.full((*x.shape[: -len(axes)], *lengths), fill, x.dtype)
    result[unpadded(axes)] = x
    return result


def unpadded(axes: Sequence[Axis]) -> tuple[Any, ...]:
    """Return the index of a padded tensor that leaves out its padding."""
    return (..., *(slice(axis.before, axis.before + axis.length) for axis in axes))


def taps(axes: Sequence[Axis]) -> Iterator[tuple[Any, ...]]:
    """Yield, for each place in the kernel, the index of the padded input that gives it for every window."""
    slices = []
    for axis in axes:
        extent = (axis.count - 1) * axis.stride + 1
        starts = range(0, axis.kernel * axis.dilation, axis.dilation)
        slices.append([slice(start, start + extent, axis.stride) for start in starts])
    for index in itertools.product(*slices):
        yield (..., *index)
