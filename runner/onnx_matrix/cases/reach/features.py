"""Following a table's columns back through preprocessing, to the columns of the model's inputs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import field

from onnx_matrix.arrays import Array
from onnx_matrix.cases.reach.first_sample import FirstSample, Place
from onnx_matrix.graph.attributes import array_of, listed
from onnx_matrix.graph.flow import Flow, attribute, operand
from onnx_matrix.graph.proto import pb
from onnx_matrix.record import Record

_UNCHANGED = {"Cast", "CastLike", "Flatten", "Identity", "Imputer", "Reshape", "Squeeze", "StringNormalizer"}
_UNCHANGED |= {"Clip", "Unsqueeze"}
_KEYS = ("keys_strings", "keys_int64s", "keys_floats", "keys_tensor")
_VALUES = ("values_strings", "values_int64s", "values_floats", "values_tensor")
_MAX_DEPTH = 64
_MAX_WIDTH = 1 << 14  # a wider input is an image or a signal, and no table


class Feature(Record):
    """One column of an input, perhaps looked up in a table, then multiplied and shifted."""

    place: Place
    scale: float = 1.0
    shift: float = 0.0
    table: Mapping[Any, Any] = field(default_factory=dict)
    default: Any = 0.0
    """What the table gives for any other key."""

    @property
    def is_plain(self) -> bool:
        return self == Feature(self.place)

    def forward(self, values: Array) -> Array:
        """Return the feature for each of these values of the input's column."""
        if self.table:
            values = np.array([self.table.get(value, self.default) for value in values.tolist()])
        return values.astype(np.float64) * self.scale + self.shift

    def backward(self, features: Array) -> Array:
        """Return the values of the input's column that give these features. It must have no table."""
        return (features - self.shift) / self.scale


# A feature for each column, or None where it is computed in another way. The last columns may be missing.
Features = list[Feature | None]


def lookup_of(node: "pb.NodeProto") -> tuple[dict[Any, Any], Any]:
    """Return the table of a LabelEncoder, a CategoryMapper or a OneHotEncoder, and its default."""
    if node.op_type == "OneHotEncoder":
        return dict.fromkeys(listed(node, "cats_strings", "cats_int64s")), None
    if node.op_type == "CategoryMapper":  # it maps either way, by the type of its operand
        pairs = list(zip(listed(node, "cats_strings"), listed(node, "cats_int64s"), strict=False))
        table = dict(pairs) | {number: text for text, number in pairs}
        return table, attribute(node, "default_int64", -1)
    table = dict(zip(listed(node, *_KEYS), listed(node, *_VALUES), strict=False))
    defaults = listed(node, "default_tensor", "default_int64", "default_float", "default_string")
    return table, defaults[0] if defaults else -1


class Tracer:
    def __init__(self, flow: Flow, first: FirstSample) -> None:
        self._flow = flow
        self._known: dict[str, Features] = {}
        for name, width in first.widths.items():
            self._known[name] = []
            if width <= _MAX_WIDTH:
                self._known[name] = [Feature((name, column)) for column in range(width)]
        self._depth = 0

    def features_of(self, name: str) -> Features:
        """Return where each column of a value comes from, as far as the graph shows it."""
        if name not in self._known and name in self._flow.producer and self._depth < _MAX_DEPTH:
            self._depth += 1
            self._known[name] = self._result_of(self._flow.nodes[self._flow.producer[name]])
            self._depth -= 1
        return self._known.get(name, [])

    def scaled_columns(self) -> dict[Place, Feature]:
        """Return the last feature into which the model scales or shifts each column."""
        scaled = {}
        for node in self._flow.nodes:
            if node.op_type in ("Div", "Mul", "Scaler", "Sub"):
                for feature in self.features_of(node.output[0]):
                    if feature and not feature.table:
                        scaled[feature.place] = feature
        return scaled

    def _result_of(self, node: "pb.NodeProto") -> Features:
        op = node.op_type
        if op == "Concat":
            return self._joined(node)
        if op in ("Add", "Div", "Mul", "Sub"):
            return self._with_constant(node)
        features = self.features_of(operand(node, 0))
        if op in _UNCHANGED:
            return features
        match op:
            case "Scaler":
                shifted = _scaled(features, 1.0, -np.array(listed(node, "offset") or [0.0]))
                return _scaled(shifted, np.array(listed(node, "scale") or [1.0]), 0.0)
            case "ArrayFeatureExtractor" | "Gather":
                return [_at(features, int(index)) for index in self._constant(node, 1)]
            case "Slice":
                return self._sliced(node, features)
            case "CategoryMapper" | "LabelEncoder":
                table, default = lookup_of(node)
                return [_looked_up(feature, table, default) for feature in features]
            case "OneHotEncoder":
                keys = lookup_of(node)[0]
                return [_looked_up(feature, {key: 1.0}, 0.0) for feature in features for key in keys]
        return []

    def _constant(self, node: "pb.NodeProto", position: int) -> Array:
        """Return an operand's elements; none if it is not a constant."""
        elements = array_of(self._flow.constant(operand(node, position)))
        return np.empty(0) if elements is None else elements

    def _joined(self, node: "pb.NodeProto") -> Features:
        joined: Features = []
        for name in node.input:
            features = self.features_of(name) or [None] * (self._flow.size(name, -1) or 0)
            if not features:  # nor is it known, then, where the later ones lie
                break
            joined += features
        return joined

    def _sliced(self, node: "pb.NodeProto", features: Features) -> Features:
        starts = self._constant(node, 1)
        ends = self._constant(node, 2)
        return features[starts[-1] : ends[-1]] if starts.size and ends.size else []

    def _with_constant(self, node: "pb.NodeProto") -> Features:
        is_swapped = node.op_type in ("Add", "Mul") and not self._constant(node, 1).size
        variable, fixed = (1, 0) if is_swapped else (0, 1)
        constant = self._constant(node, fixed).astype(np.float64)
        if not constant.size:
            return []
        features = self.features_of(operand(node, variable))
        if node.op_type in ("Add", "Sub"):
            return _scaled(features, 1.0, constant if node.op_type == "Add" else -constant)
        with np.errstate(divide="ignore"):
            return _scaled(features, constant if node.op_type == "Mul" else 1 / constant, 0.0)


def _at(features: Features, index: int) -> Feature | None:
    return features[index] if -len(features) <= index < len(features) else None


def _scaled(features: Features, scales: Array | float, shifts: Array | float) -> Features:
    """Multiply each feature by its scale, and then add its shift."""
    scaled: Features = []
    each_scale = np.resize(scales, len(features)).tolist()
    each_shift = np.resize(shifts, len(features)).tolist()
    for feature, scale, shift in zip(features, each_scale, each_shift, strict=True):
        if feature and scale and np.isfinite([scale, shift]).all():
            scaled.append(replace(feature, scale=feature.scale * scale, shift=feature.shift * scale + shift))
        else:
            scaled.append(None)
    return scaled


def _looked_up(feature: Feature | None, table: Mapping[Any, Any], default: Any) -> Feature | None:
    if feature is None or (feature.scale, feature.shift) != (1, 0):
        return None
    if not feature.table:
        return replace(feature, table=table, default=default)
    both = {key: table.get(value, default) for key, value in feature.table.items()}
    return replace(feature, table=both, default=table.get(feature.default, default))
