"""Searches for a small subset that has some property. Pure: the property is a function.

"Smaller" means fewer members. Each search takes about k log n tests to find k members among n, and ends on a
set from which no single member can be dropped. Neither fact needs the property to be monotonic.
"""

import functools
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)
Holds = Callable[[frozenset[T]], bool]
# Given the members that are known to be needed, orders the rest with the likeliest first.
Rank = Callable[[frozenset[T], list[T]], list[T]]


def smallest_set(holds: Holds[T], preferred_first: Sequence[T]) -> frozenset[T]:
    """Return a small subset that holds, given that the whole does.

    Where that has several members, the search is made again without each, in case fewer will do.
    """
    holds = functools.cache(holds)
    first = _search(holds, preferred_first)
    best = first
    for member in preferred_first:
        if member in first and len(best) > 1:
            rest = [other for other in preferred_first if other != member]
            if holds(frozenset(rest)):
                best = min(best, _search(holds, rest), key=len)
    return best


def smallest_subgraph(
    fails: Holds[int], parents: Sequence[Iterable[int]], among: Iterable[int] | None = None
) -> frozenset[int]:
    """Return a small set of nodes that fails, given that all do. Nodes are numbered in topological order.

    The first node found is the end of the shortest failing prefix. A fault's other nodes are nearly always
    its neighbours, so the rest are tried nearest first, and candidates stay small.
    With `among`, only those nodes are searched, given that they fail.
    """
    neighbours = [sorted(its_parents, reverse=True) for its_parents in parents]
    for node, its_parents in enumerate(parents):
        for parent in its_parents:
            neighbours[parent].append(node)

    def nearest_first(needed: frozenset[int], pool: list[int]) -> list[int]:
        allowed = set(pool)
        queue = deque(sorted(needed))
        reached: dict[int, None] = {}
        while queue:
            for other in neighbours[queue.popleft()]:
                if other in allowed and other not in reached:
                    reached[other] = None
                    queue.append(other)
        return [*reached, *(node for node in pool if node not in reached)]

    members = range(len(parents)) if among is None else sorted(among)
    return _search(functools.cache(fails), members, nearest_first)


def _search(holds: Holds[T], members: Sequence[T], rank: Rank[T] | None = None) -> frozenset[T]:
    needed = _grow(holds, list(members), rank)
    return _trim(holds, needed, members)


def _grow(holds: Holds[T], pool: list[T], rank: Rank[T] | None) -> frozenset[T]:
    """Take members from `pool` until they hold: each time, the last of the shortest prefix that does."""
    # Invariant: `needed` with all of `pool` holds.
    needed: frozenset[T] = frozenset()
    while pool and not (needed and holds(needed)):
        is_ranked = False
        if rank and needed:
            pool = rank(needed, pool)
            is_ranked = True
        length = _shortest_prefix(holds, needed, pool, expect_short=is_ranked)
        needed |= {pool[length - 1]}
        pool = pool[: length - 1]
    return needed


def _shortest_prefix(holds: Holds[T], needed: frozenset[T], pool: list[T], expect_short: bool) -> int:
    """Return the length of the shortest prefix of `pool` that holds together with `needed`."""
    # Invariant: the prefix of length `high` holds, and that of length `low` does not.
    low = 0
    high = len(pool)
    step = 1
    while expect_short and step < high:
        if holds(needed.union(pool[:step])):
            high = step
        else:
            low = step
        step *= 2
    while high - low > 1:
        middle = (low + high) // 2
        if holds(needed.union(pool[:middle])):
            high = middle
        else:
            low = middle
    return high


def _trim(holds: Holds[T], members: frozenset[T], order: Sequence[T]) -> frozenset[T]:
    """Drop one member after another, the last in `order` first, for as long as the rest hold."""
    while len(members) > 1:
        for member in reversed(order):
            if member in members and holds(members - {member}):
                members -= {member}
                break
        else:
            break
    return members
