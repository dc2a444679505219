"""Other shapes to try where a model refuses those that were chosen, the likeliest first."""

import math
from collections import Counter
from collections.abc import Iterator

from onnx_matrix.cases.generation.axes import Axis, Group, Shapes, grouped, resized, role_of, size_of
from onnx_matrix.cases.generation.clashes import Clash, Pair

# Sizes that models are often made for, by the number of lengths in an input.
_USUAL = {1: (64, 512, 4096, 16000, 256, 1024), 2: (256, 224, 64, 512, 640, 384), 3: (64, 32, 96, 128)}
_LINE_HEIGHTS = (32, 48)
_SHORT = (8, 4)
_MAX_BATCH = 64
# Positions of a vision transformer that belong to no patch.
_CLASS_TOKENS = (1, 2)

_Sizes = dict[Group, int]


def from_clash(shapes: Shapes, axes: tuple[Axis, ...], clash: Clash) -> list[Shapes]:
    """Return shapes that would make the clashing sizes equal, if those follow the inputs in proportion."""
    groups = grouped(axes, shapes)
    # Where it is unknown which size follows the inputs, shrinking the wrong one could end at 1 and broadcast.
    directed = [pair if clash.is_directed else (min(pair), max(pair)) for pair in clash.pairs]
    moves: list[_Sizes] = []
    for pair in directed:
        moves += _joins(shapes, axes, pair)
        moves += _batch_moves(shapes, groups, pair, clash)
    scalings = []
    for have, want in directed:
        scalings += _scalings(shapes, groups, have, want)
    if clash.is_equation:
        scalings.sort(key=lambda sizes: not _is_whole(sizes))
    for scaling in scalings:
        moves.append({group: round(size) for group, size in scaling.items()})
    for pair in directed:
        moves += _replacements(shapes, groups, pair)
    return [resized(shapes, move) for move in moves if min(move.values()) > 0]


def usual(shapes: Shapes, axes: tuple[Axis, ...], clash: Clash) -> list[Shapes]:
    """Return shapes that suit many models. Where a size of 1 would broadcast, none is smaller."""
    groups = grouped(axes, shapes)
    lengths = _lengths(groups)
    moves = [dict.fromkeys(lengths, size) for size in _usual_sizes(lengths)]
    if not clash.broadcasts:
        moves.insert(1, dict.fromkeys(_batches(shapes, groups), 1))
        if _rank(lengths) > 1:
            moves += [{lengths[0]: size} for size in _LINE_HEIGHTS]
        moves += [dict.fromkeys(lengths, size) for size in _SHORT]
        return [resized(shapes, move) for move in moves]
    return [resized(shapes, move) for move in moves if _grows(shapes, move)]


def larger(shapes: Shapes, axes: tuple[Axis, ...]) -> list[Shapes]:
    """Return usual shapes that are longer than these, the smallest first."""
    lengths = _lengths(grouped(axes, shapes))
    moves = [dict.fromkeys(lengths, size) for size in sorted(_usual_sizes(lengths)[:4])]
    return [resized(shapes, move) for move in moves if _grows(shapes, move)]


def _grows(shapes: Shapes, move: _Sizes) -> bool:
    return bool(move) and all(size >= size_of(group, shapes) for group, size in move.items())


def _lengths(groups: list[Group]) -> list[Group]:
    return [group for group in groups if role_of(group) == "length"]


def _rank(lengths: list[Group]) -> int:
    """Return how many of these lengths one input has at most: 1 for sound or text, 2 for an image."""
    per_input: Counter[str] = Counter()
    for group in lengths:
        per_input.update(axis.input for axis in group)
    return max(per_input.values(), default=0)


def _usual_sizes(lengths: list[Group]) -> tuple[int, ...]:
    return _USUAL.get(_rank(lengths), ())


def _batches(shapes: Shapes, groups: list[Group]) -> list[Group]:
    """Return the batch's groups, and the unnamed ones that have been given its size."""
    batches = [group for group in groups if role_of(group) == "batch"]
    sizes = {size_of(group, shapes) for group in batches}
    joined = [
        group for group in _lengths(groups) if not group[0].is_named and size_of(group, shapes) in sizes
    ]
    return batches + joined


def _joins(shapes: Shapes, axes: tuple[Axis, ...], pair: Pair) -> Iterator[_Sizes]:
    """Give an axis the size of the axis that it clashed with in another input.

    An unnamed axis moves first with its like in further inputs, such as a second state, and then alone.
    """
    for have, want in (pair, pair[::-1]):
        wanting = {axis.input for axis in axes if size_of((axis,), shapes) == want}
        for group in grouped(axes, shapes):
            if size_of(group, shapes) != have or role_of(group) == "batch":
                continue
            movable = tuple(axis for axis in group if axis.is_named or axis.input not in wanting)
            if movable and wanting - {axis.input for axis in movable}:
                yield {movable: want}
                for axis in movable:
                    if not axis.is_named:
                        yield {(axis,): want}


def _batch_moves(shapes: Shapes, groups: list[Group], pair: Pair, clash: Clash) -> Iterator[_Sizes]:
    """Try the batch that an exporter wrote into the graph: 1, or whichever size the clash suggests."""
    have, want = pair
    batches = _batches(shapes, groups)
    batch = size_of(batches[0], shapes) if batches else 0
    if batch > 1 and max(pair) == batch * min(pair) and not (clash.broadcasts and batch in pair):
        yield dict.fromkeys(batches, 1)
    if batch == have and want <= _MAX_BATCH and not _lengths(groups):
        yield dict.fromkeys(batches, want)


def _scalings(shapes: Shapes, groups: list[Group], have: int, want: int) -> list[dict[Group, float]]:
    """Return the lengths that turn `have` into `want`: a square image first, then each length alone."""
    lengths = _lengths(groups)
    scalings: list[dict[Group, float]] = []
    if _rank(lengths) > 1:
        scalings += _squares(shapes, groups, have, want)
    fixed = [group for group in reversed(groups) if role_of(group) == "fixed"]
    for group in lengths or fixed:
        scalings.append({group: size_of(group, shapes) * want / have})
    return scalings


def _squares(shapes: Shapes, groups: list[Group], have: int, want: int) -> list[dict[Group, float]]:
    """Return the square image whose area turns `have` into `want`, and variants that come out whole."""
    lengths = _lengths(groups)
    area = size_of(lengths[0], shapes) * size_of(lengths[-1], shapes)

    def square(factor: float) -> dict[Group, float]:
        return dict.fromkeys(lengths, round(math.sqrt(area * factor), 6))

    variants = []
    for tokens in _CLASS_TOKENS:
        if min(have, want) > tokens:
            variants.append(square((want - tokens) / (have - tokens)))
    if batches := _batches(shapes, groups):  # a Reshape to a batch of 1 lays the images end to end
        variants.append(square(size_of(batches[0], shapes) * want / have) | dict.fromkeys(batches, 1.0))
    return [square(want / have), *filter(_is_whole, variants)]


def _is_whole(sizes: dict[Group, float]) -> bool:
    return all(size.is_integer() for size in sizes.values())


def _replacements(shapes: Shapes, groups: list[Group], pair: Pair) -> Iterator[_Sizes]:
    """Give the wanted size to any axis that has the other one, or else scale the batch."""
    have, want = pair
    for group in groups:
        is_huge_batch = role_of(group) == "batch" and want > _MAX_BATCH
        if size_of(group, shapes) == have and not is_huge_batch:
            yield {group: want}
        # Such an axis meets weights as it is, perhaps other ones in each branch.
        if size_of(group, shapes) == want and role_of(group) == "fixed" and have > 1:
            yield {group: have}
    if batches := _batches(shapes, groups):
        batch = size_of(batches[0], shapes) * want / have
        if batch.is_integer() and batch <= _MAX_BATCH:
            yield dict.fromkeys(batches, int(batch))
