"""Goes on with a reduction that has ended at wrappers.

Each wrapper gives way to its body, and the result is reduced again. Where that loses the fault, the wrapper
stays and its body is shrunk in place.
"""

import contextlib
from dataclasses import replace

from onnx_matrix.diagnosis.budget import Budget, OutOfTime
from onnx_matrix.diagnosis.inside import openings, places
from onnx_matrix.diagnosis.inside.iterations import Iterations, iterations_of
from onnx_matrix.diagnosis.reducer import Reduced, Reducer
from onnx_matrix.diagnosis.search.subsets import smallest_set
from onnx_matrix.diagnosis.submodels import Submodel
from onnx_matrix.graph import bypass
from onnx_matrix.graph.proto import all_nodes
from onnx_matrix.graph.wrappers import inner_nodes, parts_of


def reduce_inside(reducer: Reducer, budget: Budget) -> Reduced:
    """Return the smallest model that the inside of the reducer's best submodel gives."""
    original_nodes = len(list(all_nodes(reducer.runner.graph.model)))
    places.mark(reducer.best.model, reducer.runner.describe(reducer.best.nodes))
    descent = _Descent(reducer, budget)
    is_finished = False
    with contextlib.suppress(OutOfTime):
        descent.open_wrappers()
        descent.shrink_bodies()
        is_finished = True
    model = descent.reducer.best.model
    nodes = places.describe(model.graph.node)
    inner = places.describe_inner(model)
    places.unmark(model)
    reduced = descent.reducer.reduced()
    minimal = reduced.minimal and is_finished
    return replace(reduced, nodes=nodes, inner_nodes=inner, original_nodes=original_nodes, minimal=minimal)


class _Descent:
    """`reducer` is the latest search that showed the fault."""

    def __init__(self, reducer: Reducer, budget: Budget) -> None:
        self.reducer = reducer
        self._budget = budget

    def open_wrappers(self) -> None:
        """Try once to open each wrapper, also those that come to light on the way."""
        tried: set[str] = set()
        while (position := self._next_wrapper(tried)) is not None:
            self._budget.check()
            tried.add(self.reducer.best.model.graph.node[position].doc_string)
            if iterations := iterations_of(self.reducer.best, self.reducer.runner):
                self._open_loop(iterations)
            else:
                self._open(position)

    def shrink_bodies(self) -> None:
        """Remove from the wrappers that are left every node that the fault does not need."""
        whole = self.reducer.best
        members = bypass.removable(whole.model)
        if not members:
            return
        # Without declared shapes more can be removed, but some faults need them.
        for keeps_shapes in (False, True):
            if self._without(whole, frozenset(), keeps_shapes):
                self._shrink(whole, members, keeps_shapes)
                return

    def _next_wrapper(self, tried: set[str]) -> int | None:
        model = self.reducer.best.model
        for position, node in enumerate(model.graph.node):
            if parts_of(node, model) and node.doc_string not in tried:
                return position
        return None

    def _open(self, position: int) -> None:
        best = self.reducer.best
        parts = openings.parts_to_open(best.model.graph.node[position], best.model, self.reducer.runner)
        # A branch that is not taken is still loaded, so it can raise an error but gives no wrong value.
        for part in parts[:1] if self.reducer.has_outputs else parts:
            if deeper := self.reducer.on(openings.opened(best.model, position, part), best.inputs):
                self.reducer = deeper
                return

    def _open_loop(self, iterations: Iterations) -> None:
        """Go on with the body of an iteration at which the fault appears, or else with a shorter loop."""
        count = self._iterations_needed(iterations)
        alone = iterations.alone(count - 1 if count else 0)
        deeper = self.reducer.on(*alone) if alone else None
        if deeper is None and count:
            deeper = self.reducer.on(*iterations.first(count))
        self.reducer = deeper or self.reducer

    def _iterations_needed(self, iterations: Iterations) -> int | None:
        """Return a number of iterations that shows the fault, where one fewer does not."""

        def fails(count: int) -> bool:
            self._budget.check()
            return self.reducer.try_edited(*iterations.first(count)) is not None

        most = iterations.most()
        # Invariant: `clear` iterations do not show the fault. After the first loop, `failing` do.
        clear = 0
        failing = 1
        while not fails(failing):
            if failing >= most:
                return None
            clear = failing
            failing = min(2 * failing, most)
        while failing - clear > 1:
            middle = (clear + failing) // 2
            if fails(middle):
                failing = middle
            else:
                clear = middle
        return failing

    def _shrink(self, whole: Submodel, members: list[int], keeps_shapes: bool) -> None:
        smallest = whole

        def fails(kept: frozenset[int]) -> bool:
            nonlocal smallest
            shrunk = self._without(whole, frozenset(members) - kept, keeps_shapes)
            if shrunk and _size(shrunk) <= _size(smallest):
                smallest = shrunk
            return shrunk is not None

        try:
            if not fails(frozenset()):
                smallest_set(fails, members)
        finally:
            # This drops the inputs, weights and functions that are no longer used.
            self.reducer = self.reducer.on(smallest.model, smallest.inputs) or self.reducer

    def _without(self, whole: Submodel, removed: frozenset[int], keeps_shapes: bool) -> Submodel | None:
        """Return the submodel without these inner nodes, if that has the fault."""
        self._budget.check()
        model = bypass.without(whole.model, removed)
        if not keeps_shapes:
            bypass.forget_shapes(model)
            for entry in model.graph.output:
                entry.ClearField("type")
        shrunk = self.reducer.try_edited(model, whole.inputs)
        # A declared shape that has become untrue could cause a fault of its own.
        if shrunk and keeps_shapes and _shapes(shrunk) != _shapes(whole):
            return None
        return shrunk


def _size(submodel: Submodel) -> tuple[int, int]:
    """Return how many inner nodes there are, and how many of those are the user's."""
    nodes = inner_nodes(submodel.model)
    return len(nodes), len(places.describe(nodes))


def _shapes(submodel: Submodel) -> dict[str, str]:
    return {name: value.describe() for name, value in submodel.outputs.items()}
