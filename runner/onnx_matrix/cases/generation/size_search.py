"""A search for input shapes that a model accepts. It proposes them, and its caller tries them."""

import heapq
import itertools
import math
from dataclasses import dataclass, field, replace

from onnx_matrix.cases.generation import proposals
from onnx_matrix.cases.generation.axes import Axis, Shapes
from onnx_matrix.cases.generation.clashes import Clash, ClashFinder
from onnx_matrix.cases.generation.refusals import clash_in
from onnx_matrix.graph.flow import Flow
from onnx_matrix.record import Record

_MAX_INFERENCES = 80
_MAX_ELEMENTS = 1 << 24
# How often a guess that missed is corrected by the sizes that it led to.
_MAX_CORRECTIONS = 5
# The usual sizes take turns with those from a clash, once this many of those have failed.
_HEAD_START = 3


class _Refusal(Record):
    shapes: Shapes
    clash: Clash
    corrections: int = 0


@dataclass(order=True)
class _Proposal:
    priority: tuple[int, int, int]
    shapes: Shapes = field(compare=False)
    parent: _Refusal = field(compare=False)


class SizeSearch:
    """Follows the refusal that came furthest in the graph. It depends on no clock and no chance."""

    def __init__(self, flow: Flow, axes: tuple[Axis, ...], shapes: Shapes, message: str) -> None:
        """`message` is the error with which `shapes` were refused."""
        self._flow = flow
        self._axes = axes
        self._finder = ClashFinder(flow, shapes)
        self._queue: list[_Proposal] = []
        self._order = itertools.count()
        self._seen = [shapes]
        self._positions: set[int] = set()
        self._last: _Proposal | None = None
        self.first_clash = self._finder.first_clash(shapes) or clash_in(message, flow)
        self._follow(_Refusal(shapes, self.first_clash))

    def next_shapes(self) -> Shapes | None:
        """Return the next shapes in which inference finds no clash, or None if there are no more."""
        while self._queue and len(self._seen) <= _MAX_INFERENCES:
            proposal = heapq.heappop(self._queue)
            if proposal.shapes in self._seen or sum(map(math.prod, proposal.shapes.values())) > _MAX_ELEMENTS:
                continue
            self._seen.append(proposal.shapes)
            clash = self._finder.first_clash(proposal.shapes)
            if clash is None:
                self._last = proposal
                return proposal.shapes
            self._learn(proposal, clash)
        return None

    def refused(self, message: str) -> Clash:
        """Learn from the refusal of the shapes that `next_shapes` gave last, and return what it says."""
        assert self._last
        clash = clash_in(message, self._flow)
        self._learn(self._last, clash)
        return clash

    def _learn(self, proposal: _Proposal, clash: Clash) -> None:
        parent = proposal.parent
        if clash.position not in self._positions:
            self._follow(_Refusal(proposal.shapes, clash))
        elif clash.pairs != parent.clash.pairs and parent.corrections < _MAX_CORRECTIONS:
            if clash.position == parent.clash.position:
                clash = _directed(clash, parent.clash)
            refusal = _Refusal(proposal.shapes, clash, parent.corrections + 1)
            is_closer = not parent.clash.is_directed or _gap(clash) < _gap(parent.clash)
            first_rank = 0 if is_closer and clash.is_equation else 2 * _HEAD_START
            self._add(proposals.from_clash(refusal.shapes, self._axes, clash), refusal, first_rank)

    def _follow(self, refusal: _Refusal) -> None:
        """Queue every proposal for a node that has not refused before."""
        clash = refusal.clash
        self._positions.add(clash.position)
        # Two computed sizes that differ by one were rounded apart, and want a length that divides evenly.
        is_rounding = not clash.is_directed and any(abs(one - other) == 1 for one, other in clash.pairs)
        usual_rank = -1 if is_rounding else _HEAD_START
        self._add(proposals.from_clash(refusal.shapes, self._axes, clash), refusal, 0)
        self._add(proposals.usual(refusal.shapes, self._axes, clash), refusal, usual_rank)

    def _add(self, candidates: list[Shapes], parent: _Refusal, first_rank: int) -> None:
        for rank, shapes in enumerate(candidates, first_rank):
            priority = (-parent.clash.position, rank, next(self._order))
            heapq.heappush(self._queue, _Proposal(priority, shapes, parent))


def _directed(clash: Clash, earlier: Clash) -> Clash:
    """Return the clash with the size that did not change since `earlier` as the one that is wanted."""
    if clash.is_directed:
        return clash
    before = set(itertools.chain(*earlier.pairs))
    pairs = []
    for one, other in clash.pairs:
        if other in before and one not in before:
            pairs.append((one, other))
        elif one in before and other not in before:
            pairs.append((other, one))
    return replace(clash, pairs=tuple(pairs), is_directed=True) if pairs else clash


def _gap(clash: Clash) -> float:
    """Return the factor by which the sizes are apart, over all pairs."""
    return math.prod(max(pair) / max(1, min(pair)) for pair in clash.pairs)
