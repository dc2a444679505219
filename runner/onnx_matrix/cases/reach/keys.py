"""The keys of a LabelEncoder, a CategoryMapper, a OneHotEncoder or a DictVectorizer as a goal."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.cases.reach.features import Tracer, lookup_of
from onnx_matrix.cases.reach.first_sample import FirstSample, Place
from onnx_matrix.cases.reach.goals import Candidate, examples, label
from onnx_matrix.graph.attributes import listed
from onnx_matrix.graph.flow import attribute
from onnx_matrix.graph.proto import pb
from onnx_matrix.record import Record


class _Encoder(Record):
    node: "pb.NodeProto"
    places: list[Place]
    keys: list[Any]
    unknown: list[Any]
    """A key that it lacks, unless it refuses such."""


class Keys(Record):
    """The parts are the keys in their order, and then an unknown key."""

    encoder: _Encoder
    all_encoders: list[_Encoder]
    """Those of the whole model, which one table serves at once."""
    first: FirstSample

    @property
    def watched(self) -> str:
        return self.encoder.node.input[0]

    @property
    def parts(self) -> set[int]:
        return set(range(len(self.encoder.keys) + len(self.encoder.unknown)))

    def reached_by(self, values: list[Array]) -> set[int]:
        numbers = {key: number for number, key in enumerate(self.encoder.keys)}
        return {numbers.get(key, len(numbers)) for value in values for key in value.ravel().tolist()}

    def candidates(self, missing: set[int]) -> Iterator[Candidate]:
        known: dict[Place, list[Any]] = {}
        unknown: dict[Place, list[Any]] = {}
        for encoder in self.all_encoders:
            for start, place in enumerate(encoder.places):
                known.setdefault(place, []).extend(encoder.keys[start :: len(encoder.places)] or encoder.keys)
            if encoder.unknown:
                unknown[encoder.places[0]] = encoder.unknown
        yield Candidate(self.first.from_table(known))
        if unknown:
            one_row = {place: keys[:1] for place, keys in known.items()}
            yield Candidate(self.first.from_table(one_row | unknown))

    def describe(self, missing: list[int]) -> str:
        keys = self.encoder.keys
        names = [repr(keys[number]) for number in missing if number < len(keys)]
        if not names:
            return f"the default of {label(self.encoder.node)}, for an unknown key"
        return f"{len(names):,} of the {len(keys):,} keys of {label(self.encoder.node)} {examples(names)}"


class MapKeys(Record):
    """The parts are the columns of a DictVectorizer whose operand is an input."""

    node: "pb.NodeProto"
    first: FirstSample

    @property
    def watched(self) -> str:
        return self.node.output[0]

    @property
    def parts(self) -> set[int]:
        return set(range(len(self._keys)))

    def reached_by(self, values: list[Array]) -> set[int]:
        return {column for value in values for column in np.flatnonzero(value).tolist()}

    def candidates(self, missing: set[int]) -> Iterator[Candidate]:
        name = self.node.input[0]
        # The first sample's members are of the right type, and within the user's range.
        members = [member for member in self.first.maps[name].values() if member.any()]
        if members:
            yield Candidate([{name: dict(zip(self._keys, itertools.cycle(members), strict=False))}])

    def describe(self, missing: list[int]) -> str:
        keys = self._keys
        names = examples([repr(keys[column]) for column in missing])
        return f"{len(missing):,} of the {len(keys):,} keys of {label(self.node)} {names}"

    @property
    def _keys(self) -> list[Any]:
        return listed(self.node, "string_vocabulary", "int64_vocabulary")


def goals_for(nodes: Sequence["pb.NodeProto"], first: FirstSample, tracer: Tracer) -> list[Keys]:
    """Return a goal for each of these encoders that is fed from the inputs, and not from a prediction."""
    encoders = []
    for node in nodes:
        features = tracer.features_of(node.input[0])
        places = [feature.place for feature in features if feature and feature.is_plain]
        if not places:
            continue
        is_text = first.tensors[places[0][0]].dtype.kind == "O"
        keys = [key for key in lookup_of(node)[0] if isinstance(key, str) == is_text and key == key]
        if keys:
            unknown = [_unknown_key(keys)] if attribute(node, "zeros", 1) else []
            encoders.append(_Encoder(node, places, keys, unknown))
    return [Keys(encoder, encoders, first) for encoder in encoders]


def _unknown_key(keys: list[Any]) -> Any:
    if isinstance(keys[0], str):
        return max(keys, key=len) + "x"
    return max(keys) + 1
