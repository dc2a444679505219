"""The n-grams of a TfIdfVectorizer as a goal, and sentences that are made of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.cases.reach.features import Tracer
from onnx_matrix.cases.reach.first_sample import FirstSample, Place
from onnx_matrix.cases.reach.goals import Candidate, examples, label
from onnx_matrix.graph.attributes import listed
from onnx_matrix.graph.flow import Flow, attribute
from onnx_matrix.graph.proto import pb

_SPLITTERS = ("StringSplit", "Tokenizer")
_FEW_GRAMS = 4
_MAX_TEXTS = 128
_MAX_GRAMS = 1 << 16

_Tokens = list[Any]


@dataclass(frozen=True)
class Vocabulary:
    node: "pb.NodeProto"
    flow: Flow
    first: FirstSample
    tracer: Tracer

    @property
    def watched(self) -> str:
        return self.node.output[0]

    @property
    def parts(self) -> set[int]:
        return set(self._grams)

    def reached_by(self, values: list[Array]) -> set[int]:
        counts = np.concatenate([np.atleast_2d(value) for value in values])
        return set(np.flatnonzero(counts.any(axis=0)).tolist())

    def candidates(self, missing: set[int]) -> Iterator[Candidate]:
        before = [self.flow.nodes[number] for number in sorted(self.flow.ancestors(self.node.input))]
        splitters = [node for node in before if node.op_type in _SPLITTERS]
        places = self._places((splitters or [self.node])[0].input[0], before)
        if not places or not self._grams:
            return
        if not splitters:
            yield Candidate(self.first.from_table(self._token_table(places)), is_wanted=True)
            return
        for number, separator in enumerate(_separators(splitters[0])):
            texts = [separator.join(map(str, tokens)) for tokens in self._sentences()]
            yield Candidate(self.first.from_table(dict.fromkeys(places, texts)), is_wanted=number == 0)

    def describe(self, missing: list[int]) -> str:
        names = [repr(" ".join(map(str, self._grams[column]))) for column in missing]
        return f"{len(missing):,} of the {len(self._grams):,} n-grams of {label(self.node)} {examples(names)}"

    @cached_property
    def _grams(self) -> dict[int, _Tokens]:
        """The n-grams that the node counts, by their column in its output."""
        pool = listed(self.node, "pool_strings", "pool_int64s")
        starts = listed(self.node, "ngram_counts")
        grams = []
        for length, (start, end) in enumerate(zip(starts, [*starts[1:], len(pool)], strict=False), 1):
            grams += [pool[place : place + length] for place in range(start, end, length)]
        shortest = attribute(self.node, "min_gram_length", 1)
        longest = attribute(self.node, "max_gram_length", 1)
        columns = zip(listed(self.node, "ngram_indexes"), grams, strict=False)
        return {column: gram for column, gram in columns if shortest <= len(gram) <= longest}

    def _places(self, source: str, before: list["pb.NodeProto"]) -> list[Place]:
        """Return the columns that `source` comes from, or else every column of text that leads to it."""
        if traced := [feature.place for feature in self.tracer.features_of(source) if feature]:
            return traced
        read = {name for node in before for name in node.input}
        places = []
        for name, tensor in self.first.tensors.items():
            if name in read and tensor.dtype.kind == "O":
                places += [(name, column) for column in range(self.first.widths[name])]
        return places

    def _sentences(self) -> list[_Tokens]:
        """Share the n-grams out. Each sentence repeats its first twice, once in capitals."""
        grams = list(self._grams.values())[:_MAX_GRAMS]
        count = min(_MAX_TEXTS, math.ceil(len(grams) / _FEW_GRAMS))
        sentences = []
        for start in range(count):
            tokens = [token for gram in grams[start::count] for token in gram]
            sentences.append([*tokens, *grams[start], *map(_in_capitals, grams[start])])
        return sentences

    def _token_table(self, places: list[Place]) -> dict[Place, _Tokens]:
        """Lay the sentences out with one token in each element, for a model that takes them split."""
        width = len(places)
        if width == 1:
            return {places[0]: [token for sentence in self._sentences() for token in sentence]}
        grams = list(self._grams.values())
        rows: list[_Tokens] = [[]]
        for gram in (grams[0], *grams):
            if len(rows[-1]) + len(gram) > width and rows[-1]:
                rows.append([])
            rows[-1] += gram
        table = {}
        for column, place in enumerate(places):
            table[place] = [row[column % len(row)] for row in rows]
        return table


def _in_capitals(token: Any) -> Any:
    """Return an ASCII word in capitals. How other letters change their case depends on the locale."""
    return token.upper() if isinstance(token, str) and token.isascii() else token


def _separators(splitter: "pb.NodeProto") -> list[str]:
    """Return what may lie between two tokens. Nothing does for a model that counts characters."""
    own = listed(splitter, "delimiter", "separators")
    if listed(splitter, "tokenexp") == ["."]:
        own = [""]
    return list(dict.fromkeys([*own[:1], " ", ""]))
