"""Running parts of a model on the real tensors that flowed there."""

import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from onnx_matrix.cases import Case, DataSet, models
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.diagnosis.findings import Node
from onnx_matrix.execution import Outcome, Request, integrity
from onnx_matrix.graph import subgraphs
from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.subgraphs import Graph, ShapeMode
from onnx_matrix.values import Values


@dataclass(frozen=True)
class Submodel:
    """Some nodes as a model, with its inputs and the outputs that the trusted cell gave."""

    nodes: frozenset[int]
    model: "pb.ModelProto"
    inputs: Values
    outputs: Values
    seconds: float
    beside: Outcome | None = None
    """What a second cell gave, where one ran at the same time."""


class SubmodelRunner:
    """One model on one data set. `trusted` is the cell whose tensors are taken as right."""

    def __init__(self, checker: Checker, case: Case, data_set: int, trusted: Cell) -> None:
        self.case = case
        self.graph = Graph(models.parse(Path(case.model.path)))
        self.known: Values = dict(case.data_sets[data_set].inputs)
        # Every part links to this copy of the external data.
        self._home = models.write(self.graph.model, case.model) if case.model.external else case.model
        integrity.require_unchanged(case.model)
        self.missed_a_run = False
        """A cell was unavailable for some part, so what a search passed over may yet fail."""
        self._checker = checker
        self._trusted = trusted

    def shape_modes(self) -> list[ShapeMode]:
        """Fixed shapes first; then, for a model that has dynamic dimensions, those kept dynamic."""
        named = {
            size: dim or f"d{size}"
            for port in self.case.model.inputs
            if port.name in self.known and port.kind == "tensor"
            for dim, size in zip(port.shape or (), self.known[port.name].shape, strict=False)
            if not isinstance(dim, int)
        }
        return [ShapeMode(), ShapeMode(named)] if named else [ShapeMode()]

    def submodel(
        self, nodes: Collection[int], outputs: list[str], shape_mode: ShapeMode, beside: Cell | None = None
    ) -> Submodel | None:
        """None unless the trusted cell runs it. `beside` runs it too, before its outputs have types."""
        cuts = self.graph.cuts(nodes)
        if not outputs or not self.learn(cuts):
            return None
        model, inputs = self.graph.extract(nodes, outputs, self.known, shape_mode, self._checker.blobs)
        outcome, *others = self._run_model([self._trusted, *filter(None, [beside])], model, inputs)
        if outcome.state != "ok":
            return None
        subgraphs.declare(model, outcome.outputs[0])
        return Submodel(frozenset(nodes), model, inputs, outcome.outputs[0], outcome.seconds, *others)

    def learn(self, tensors: Iterable[str]) -> bool:
        """Have the trusted cell compute these tensors, from the nearest ones that are known."""
        if missing := [name for name in tensors if name not in self.known]:
            nodes = self.graph.ancestors(missing, stop=self.known)
            # Their own inputs are the likeliest to be asked for next.
            nearby = [name for tensor in missing for name in self.graph.reads[self.graph.producer[tensor]]]
            wanted = list(
                dict.fromkeys([*missing, *(n for n in nearby if self.graph.producer.get(n, -1) in nodes)])
            )
            part = self.submodel(nodes, wanted, ShapeMode()) or self.submodel(nodes, missing, ShapeMode())
            if part is None:
                return False
            self.known |= part.outputs
        return True

    def describe(self, nodes: Collection[int]) -> tuple[Node, ...]:
        """These nodes as a reduction records them."""
        records = []
        for number in sorted(nodes):
            node = self.graph.nodes[number]
            position = self.graph.position_in_model(number)
            inputs = tuple(self.graph.reads[number])
            outputs = tuple(name for name in node.output if name)
            records.append(Node(node.name, node.op_type, position, inputs, outputs))
        return tuple(records)

    def as_case(self, model: "pb.ModelProto", inputs: Values, outputs: Values | None = None) -> Case:
        return with_traits(self.as_runnable_case(model, inputs, outputs), model)

    def as_runnable_case(self, model: "pb.ModelProto", inputs: Values, outputs: Values | None = None) -> Case:
        """Quicker than `as_case`, for a case that may never need a tolerance."""
        written = models.write_runnable(model, self._home)
        data_set = DataSet("test_data_set_0", inputs, outputs)
        # These inputs are the part's own, so an output that they leave empty is compared by its shape.
        return replace(self.case, model=written, data_sets=(data_set,), generated=False)

    def run_trusted(self, model: "pb.ModelProto", inputs: Values) -> Outcome:
        return self._run_model([self._trusted], model, inputs)[0]

    def run_case(self, cell: Cell, case: Case, timeout: float | None = None) -> Outcome:
        return self._run([cell], case, timeout)[0]

    def _run_model(self, cells: list[Cell], model: "pb.ModelProto", inputs: Values) -> list[Outcome]:
        case = self.as_runnable_case(model, inputs)
        try:
            return self._run(cells, case)
        finally:
            discard(case)

    def _run(self, cells: list[Cell], case: Case, timeout: float | None = None) -> list[Outcome]:
        requests = [Request(cell, case, fresh=True, keep=False, timeout=timeout) for cell in cells]
        outcomes = self._checker.runner.run_many(requests)
        self.missed_a_run |= any(outcome.state == "unavailable" for outcome in outcomes)
        return outcomes


def with_traits(case: Case, model: "pb.ModelProto") -> Case:
    return replace(case, model=models.with_traits(case.model, model))


def discard(case: Case) -> None:
    """Remove the files of a case from `as_case`."""
    shutil.rmtree(Path(case.model.path).parent, ignore_errors=True)
