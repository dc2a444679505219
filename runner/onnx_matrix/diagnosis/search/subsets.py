"""Searching for a small subset that has some property. Pure: the property is a function.

"Smaller" means fewer members. Each search takes about k log n tests to find k members among n, and ends on a
set from which no single member can be dropped. Neither fact needs the property to be monotonic.
"""

import functools
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)
Holds = Callable[[frozenset[T]], bool]


def _shortest(holds: Callable[[int], bool], length: int, *, near: bool) -> int:
    """The shortest prefix that holds, given that the whole does and the empty one does not.

    With `near`, it is expected to be short, so short ones are tried first.
    """
    low, high, step = 0, length, 1
    while near and step < high:
        low, high = (low, step) if holds(step) else (step, high)
        step *= 2
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _grow(
    holds: Holds[T], pool: list[T], rank: Callable[[frozenset[T], list[T]], list[T]] | None
) -> frozenset[T]:
    # Invariant: `needed` with all of `pool` holds.
    needed: frozenset[T] = frozenset()
    while pool and not (needed and holds(needed)):
        near = bool(rank and needed)
        pool = rank(needed, pool) if rank and needed else pool
        length = _shortest(functools.partial(_with_prefix, holds, needed, pool), len(pool), near=near)
        needed, pool = needed | {pool[length - 1]}, pool[: length - 1]
    return needed


def _with_prefix(holds: Holds[T], needed: frozenset[T], pool: list[T], length: int) -> bool:
    return holds(needed.union(pool[:length]))


def _trim(holds: Holds[T], members: frozenset[T], order: Sequence[T]) -> frozenset[T]:
    while len(members) > 1:
        smaller = (members - {member} for member in reversed(order) if member in members)
        if (better := next(filter(holds, smaller), None)) is None:
            break
        members = better
    return members


def smallest_set(holds: Holds[T], preferred_first: Sequence[T]) -> frozenset[T]:
    """The whole must hold. Where a set of several is found, each other way round is tried too."""
    holds = functools.cache(holds)
    best = _trim(holds, _grow(holds, list(preferred_first), None), preferred_first)
    for member in [member for member in preferred_first if member in best]:
        rest = [other for other in preferred_first if other != member]
        if len(best) > 1 and holds(frozenset(rest)):
            best = min(best, _trim(holds, _grow(holds, rest, None), rest), key=len)
    return best


def smallest_subgraph(fails: Holds[int], parents: Sequence[Iterable[int]]) -> frozenset[int]:
    """Nodes are numbered in topological order, and all together they must fail.

    The first node found is the end of the shortest failing prefix. A fault's other nodes are nearly always
    its neighbours, so the rest are tried nearest first, and candidates stay small.
    """
    neighbours: list[list[int]] = [sorted(of, reverse=True) for of in parents]
    for node, of in enumerate(parents):
        for parent in of:
            neighbours[parent].append(node)

    def nearest_first(needed: frozenset[int], pool: list[int]) -> list[int]:
        allowed, queue = set(pool), deque(sorted(needed))
        order: dict[int, None] = {}
        while queue:
            for other in neighbours[queue.popleft()]:
                if other in allowed and other not in order:
                    order[other] = None
                    queue.append(other)
        return [*order, *(node for node in pool if node not in order)]

    fails = functools.cache(fails)
    nodes = range(len(parents))
    return _trim(fails, _grow(fails, list(nodes), nearest_first), nodes)
