"""Operators that read an image between its pixels, or choose its regions."""

from fractions import Fraction

import numpy as np

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import Entry, setting
from onnx_matrix.generator.tensor import Tensor, require

_HALF = Fraction(1, 2)
_TRANSFORMS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
_NEAREST_MODES = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")


def _resize(graph: Builder, operator: str, x: Tensor) -> None:
    """Add Resize with scales that give whole lengths: for others the specification has two ratios."""
    graph.need_opset(11)
    if x.dtype == "float32" and graph.opset >= 13 and graph.chance(0.15):
        graph.choice([_crop_and_resize, _resize_in_proportion])(graph, x)
        return
    mode = graph.option("nearest", "linear", "linear", "cubic") if x.dtype == "float32" else None
    is_nearest = mode in (None, "nearest")
    transform = graph.option(*_TRANSFORMS, *(["half_pixel_symmetric"] if graph.opset >= 19 else []))
    nearest_mode = graph.option(*_NEAREST_MODES) if is_nearest else None
    axes = list(range(x.rank))
    if not is_nearest or graph.chance(0.6):
        axes = axes[-2:] if x.rank < 5 else axes[-3:]
    sizes = list(x.shape)
    for axis in axes:
        length = x.shape[axis]
        sizes[axis] = graph.choice([length, 2 * length, max(1, length // 2), graph.integer(1, 7)])
        require(sizes[axis] > 1 or transform != "align_corners", "a division by zero")
        if is_nearest:
            _require_clear_of_ties(length, sizes[axis], transform, nearest_mode)
    attributes: dict[str, object] = {}
    if mode == "cubic":
        attributes = {"cubic_coeff_a": graph.option(-0.5), "exclude_outside": graph.option(0, 1)}
    if graph.opset >= 18 and graph.chance(0.3):
        graph.random.shuffle(axes)
        attributes["axes"] = [graph.choice([axis, axis - x.rank]) for axis in axes]
    else:
        axes = list(range(x.rank))
    ratios = [Fraction(sizes[axis], x.shape[axis]) for axis in axes]
    # Before opset 13, an input that is not used is an empty tensor.
    unused = graph.constant([], "float32") if graph.opset < 13 else None
    operands: list[Tensor | None]
    if all(map(_is_binary, ratios)) and graph.chance(0.7):
        operands = [unused, setting(graph, [float(ratio) for ratio in ratios], ["float32"])]
    else:
        operands = [unused, unused, setting(graph, [sizes[axis] for axis in axes])]
    attributes |= {"mode": mode, "coordinate_transformation_mode": transform, "nearest_mode": nearest_mode}
    graph.node(operator, x, *operands, **attributes)


def _crop_and_resize(graph: Builder, x: Tensor) -> None:
    """Resize a region of the last two axes. Its places are exact, so each is surely inside or outside."""
    whole = x.rank - 2
    require(all(length in (1, 2, 3, 5) for length in x.shape[:whole]), "a place that rounding decides")
    starts = [0] * whole + [graph.choice([0, 0.25, -0.25]) for _ in range(2)]
    ends = [1] * whole + [graph.choice([1, 0.75, 1.25]) for _ in range(2)]
    sizes = [*x.shape[:whole], *(graph.choice([2, 3, 5]) for _ in range(2))]
    graph.node(
        "Resize",
        x,
        roi=setting(graph, starts + ends, ["float32"]),
        sizes=sizes,
        mode="linear",
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=graph.option(1.5),
    )


def _resize_in_proportion(graph: Builder, x: Tensor) -> None:
    """Double the last two axes, by sizes of which the policy must ignore one."""
    graph.need_opset(18)
    policy = graph.choice(["not_larger", "not_smaller"])
    sizes = [2 * length for length in x.shape[-2:]]
    sizes[graph.integer(0, 1)] += 1 if policy == "not_larger" else -1
    axes = [x.rank - 2, x.rank - 1]
    graph.node(
        "Resize", x, sizes=sizes, axes=axes, keep_aspect_ratio_policy=policy, mode=graph.option("linear")
    )


def _require_clear_of_ties(length: int, size: int, transform: str | None, nearest_mode: str | None) -> None:
    """Reject a place midway between two choices of pixel, unless floats compute it exactly."""
    step = Fraction(length - 1, size - 1) if transform == "align_corners" else Fraction(length, size)
    if _is_binary(step) and (not step or _is_binary(1 / step)):
        return
    offset = 0 if transform in ("align_corners", "asymmetric") else _HALF
    tie = 0 if nearest_mode in ("floor", "ceil") else _HALF
    for index in range(size):
        place = (index + offset) * step - offset
        require(place % 1 != tie or (index == 0 and not offset), "a tie that rounding decides")


def _is_binary(ratio: Fraction) -> bool:
    """Whether a float holds this ratio exactly."""
    return ratio.denominator.bit_count() == 1


def _grid_sample(graph: Builder, operator: str, x: Tensor) -> None:
    require(x.shape[0] * x.shape[1] <= 6 and min(x.shape[2:]) > 1 and max(x.shape) <= 65)
    modes = ("linear", "nearest", "cubic") if graph.opset >= 20 else ("bilinear", "nearest", "bicubic")
    mode = graph.option(*modes[: 2 if x.rank == 5 else 3])
    if x.rank == 5:
        graph.need_opset(20)
    spatial = x.rank - 2
    shape = (x.shape[0], *(graph.integer(1, 2) for _ in range(spatial)), spatial)
    # Odd multiples of 1/1024 are exact, and are never midway between the pixels of so short an axis.
    grid = (2 * graph.array("int64", shape, -800, 800) + 1) / 1024
    # Nothing says whether the place or each of a cubic's pixels is moved into the image.
    padding = None if mode == modes[2] else graph.option("zeros", "border", "reflection")
    places = graph.parameter(grid, x.dtype, fed=0.7)
    graph.node(operator, x, places, mode=mode, padding_mode=padding, align_corners=graph.option(0, 1))


def _upsample(graph: Builder, operator: str, x: Tensor) -> None:
    scales = [1, 1, *(graph.integer(1, 3) for _ in x.shape[2:])]
    graph.node(operator, x, setting(graph, scales, ["float32"]), mode=graph.option("nearest"))


def _affine_grid(graph: Builder, operator: str, x: Tensor) -> None:
    """Add AffineGrid, for an image of the operand's shape."""
    spatial = x.rank - 2
    require(min(x.shape[2:]) > 1, "a division by zero")
    theta = graph.operand(x.dtype, (x.shape[0], spatial, spatial + 1), -1, 1)
    graph.node(operator, theta, setting(graph, x.shape), align_corners=graph.option(0, 1))


def _roi_align(graph: Builder, operator: str, x: Tensor) -> None:
    """Add RoiAlign with regions that lie inside the image, and are at least a pixel wide."""
    graph.need_opset(16)
    if x.shape[1] > 4 or min(x.shape[2:]) < 3:
        x = graph.operand(x.dtype, (2, 2, graph.integer(3, 9), graph.integer(3, 9)))
    count = graph.integer(1, 2)
    scale = graph.option(0.5, 2.0)
    regions = []
    for _ in range(count):
        quarters = [4 * (length - 1) for length in (x.shape[3], x.shape[2])]
        starts = [graph.integer(2, end - 4) for end in quarters]
        ends = [
            graph.integer(start + 4, min(end, start + 16))
            for start, end in zip(starts, quarters, strict=True)
        ]
        regions.append([place / 4 / (scale or 1) for place in starts + ends])
    batches = graph.array("int64", [count], 0, x.shape[0] - 1)
    graph.node(
        operator,
        x,
        graph.parameter(regions, x.dtype, fed=0.7),
        graph.parameter(batches),
        coordinate_transformation_mode=graph.option("half_pixel", "output_half_pixel"),
        output_height=graph.option(1, 2),
        output_width=graph.option(1, 2),
        sampling_ratio=graph.option(0, 1, 2),
        spatial_scale=scale,
    )


def _non_max_suppression(graph: Builder, operator: str, x: Tensor) -> None:
    """Add NonMaxSuppression for these scores, and sum its rows, since their order is not specified."""
    graph.need_opset(11)
    require(x.size <= 40 and len(set(x.array.flat)) == x.size, "equal scores")
    is_centred = graph.option(0, 1)
    corners = graph.array("int64", (x.shape[0], x.shape[2], 2), 0, 3)
    sizes = graph.array("int64", corners.shape, 1, 4)
    boxes = np.concatenate([corners, sizes if is_centred else corners + sizes], axis=2)
    # No ratio of such small areas is near a threshold.
    overlap = graph.choice([0.0137, 0.2571, 0.5137])
    lowest = graph.option(-0.0137, 1.0137)
    selected = graph.node(
        operator,
        graph.parameter(boxes, "float32", fed=0.7),
        x,
        max_output_boxes_per_class=[graph.choice([1, 2, 100, 2**63 - 1])],
        iou_threshold=[overlap],
        score_threshold=lowest and [lowest],
        center_point_box=is_centred,
    )
    require(selected.size)
    graph.node("ReduceSum", selected, axes=[0])


ENTRIES = {
    "AffineGrid": Entry(_affine_grid, ("float32",), (4, 4, 5), takes_empty=False),
    "GridSample": Entry(_grid_sample, ("float32",), (4, 4, 5), takes_empty=False),
    "NonMaxSuppression": Entry(_non_max_suppression, ("float32",), (3,), takes_empty=False),
    "RoiAlign": Entry(_roi_align, ("float32",), (4,), takes_empty=False),
    "Upsample": Entry(_upsample, ("float32", "int32", "uint8"), (4,), takes_empty=False),
    "Resize": Entry(
        _resize, ("float32", "int32", "int8", "uint8"), (2, 3, 4, 4, 4), takes_empty=False, weight=4
    ),
}
