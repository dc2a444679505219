"""Runs some nodes of a model on the real tensors that flowed there."""

import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix.cases import Case, DataSet, Model, models
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.diagnosis.findings import Node
from onnx_matrix.execution import Outcome, Request, integrity
from onnx_matrix.graph import external_data, subgraphs
from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.subgraphs import Graph, ShapeMode
from onnx_matrix.graph.tensors import blob_of
from onnx_matrix.record import Record
from onnx_matrix.values import DTYPES, Value, Values


class Submodel(Record):
    """Some nodes as a model, with its inputs and the outputs that the trusted cell gave."""

    nodes: frozenset[int]
    model: "pb.ModelProto"
    inputs: Values
    outputs: Values
    seconds: float
    beside: Outcome | None = None
    """What a second cell gave, where one ran at the same time."""
    earlier_outputs: tuple[Values, ...] = ()
    """What the trusted cell gave in the runs that the session made before this one."""

    @property
    def runs(self) -> tuple[Values, ...]:
        """The outputs of each run, in order."""
        return (*self.earlier_outputs, self.outputs)


class SubmodelRunner:
    """Runs submodels of one model on one data set. The tensors of the cell `trusted` are taken as right.

    With `is_alone`, that is the failing cell itself, and a submodel that it fails has no outputs.
    Each session first runs the data sets in `earlier`, for a fault that only a later run shows.
    """

    def __init__(
        self,
        checker: Checker,
        case: Case,
        data_set: int,
        trusted: Cell,
        is_alone: bool = False,
        earlier: Sequence[int] = (),
    ) -> None:
        self.is_alone = is_alone
        self.case = case
        self.graph = Graph(models.parse(Path(case.model.path)))
        self.known: Values = dict(case.data_sets[data_set].inputs)
        self._known_earlier = [dict(case.data_sets[number].inputs) for number in earlier]
        # Every submodel links to this copy of the external data.
        self._home = models.write(self.graph.model, case.model) if case.model.external else case.model
        integrity.require_unchanged(case.model)
        self.missed_a_run = False
        """A cell was unavailable for some submodel, so what a search passed over may yet fail."""
        self._checker = checker
        self._trusted = trusted
        # By the seeds in a submodel, the fingerprint of what the trusted cell draws from them.
        self._generators: dict[tuple[float, ...], str] = {}

    def shape_modes(self) -> list[ShapeMode]:
        """Return fixed shapes first; then, for a model that has dynamic dimensions, those kept dynamic."""
        names_by_size = {}
        for port in self.case.model.inputs:
            if port.name not in self.known or port.kind != "tensor":
                continue
            for dim, size in zip(port.shape or (), self.known[port.name].shape, strict=False):
                if not isinstance(dim, int):
                    names_by_size[size] = dim or f"d{size}"
        return [ShapeMode(), ShapeMode(names_by_size)] if names_by_size else [ShapeMode()]

    def submodel(
        self, nodes: Collection[int], outputs: list[str], shape_mode: ShapeMode, beside: Cell | None = None
    ) -> Submodel | None:
        """Run `nodes` as a model on the trusted cell, and on `beside` if given.

        Returns None if the trusted cell fails. `beside` gets the model before its outputs have types.
        """
        cuts = self.graph.cuts(nodes)
        if not outputs or not self._compute(cuts):
            return None
        model, inputs = self.graph.extract(nodes, outputs, self.known, shape_mode, self._checker.blobs)
        return self.run_whole(nodes, model, inputs, beside)

    def run_whole(
        self,
        nodes: Collection[int],
        model: "pb.ModelProto",
        inputs: Values,
        beside: Cell | None,
        timeout: float | None = None,
    ) -> Submodel | None:
        """Do as `submodel` does, with a model that has been made of these nodes already."""
        cells = [self._trusted, beside] if beside else [self._trusted]
        outcome, *others = self._run_model(cells, model, inputs, timeout)
        if outcome.state != "ok" and self.is_alone:
            subgraphs.declare_by_inference(model)
            unknown: tuple[Values, ...] = tuple({} for _ in self._known_earlier)
            return Submodel(frozenset(nodes), model, inputs, {}, outcome.seconds, outcome, unknown)
        if outcome.state != "ok":
            return None
        outputs = outcome.outputs[-1]
        subgraphs.declare(model, outputs)
        submodel = Submodel(frozenset(nodes), model, inputs, outputs, outcome.seconds)
        return replace(submodel, beside=next(iter(others), None), earlier_outputs=outcome.outputs[:-1])

    def value_of(self, name: str) -> Value | None:
        """Return an input, a weight or what the trusted cell computes. None if it cannot be had."""
        if name in self.known or name in self.graph.producer:
            return self.known[name] if self._compute([name]) else None
        weight = next((each for each in self.graph.model.graph.initializer if each.name == name), None)
        if weight is None:
            return None
        tensor = pb.TensorProto()
        tensor.CopyFrom(weight)
        if external_data.is_external(tensor):
            external_data.inline(tensor, Path(self._home.path).parent)
        blob = self._checker.blobs.put(blob_of(tensor))
        return Value("tensor", DTYPES[tensor.data_type], tuple(tensor.dims), blob)

    def _compute(self, tensors: Iterable[str]) -> bool:
        """Have the trusted cell compute these tensors from the nearest known ones. False if it cannot."""
        missing = [name for name in tensors if name not in self.known]
        if not missing:
            return True
        graph = self.graph
        nodes = graph.ancestors(missing, stop=self.known)
        # Their own inputs are the likeliest to be asked for next.
        wanted = list(missing)
        for tensor in missing:
            for name in graph.reads[graph.producer[tensor]]:
                if graph.producer.get(name) in nodes:
                    wanted.append(name)
        submodel = self.submodel(nodes, list(dict.fromkeys(wanted)), ShapeMode())
        if submodel is None or not submodel.outputs:
            submodel = self.submodel(nodes, missing, ShapeMode())
        if submodel is None or not submodel.outputs:
            return False
        self.remember(submodel)
        return True

    def remember(self, submodel: Submodel) -> None:
        """Take a submodel's outputs as known, so that later ones can start from them."""
        self.known |= submodel.outputs
        for known, outputs in zip(self._known_earlier, submodel.earlier_outputs, strict=True):
            known |= outputs

    def describe(self, nodes: Collection[int]) -> tuple[Node, ...]:
        """Return these nodes as a reduction records them."""
        records = []
        for number in sorted(nodes):
            node = self.graph.nodes[number]
            position = self.graph.position_in_model(number)
            inputs = tuple(self.graph.reads[number])
            outputs = tuple(name for name in node.output if name)
            records.append(Node(node.name, node.op_type, position, inputs, outputs))
        return tuple(records)

    def as_case(self, model: "pb.ModelProto", inputs: Values, *outputs: Values) -> Case:
        """Write the model as a case that can be run and judged. `discard` removes its files."""
        return with_traits(self.as_runnable_case(model, inputs, *outputs), model)

    def as_runnable_case(self, model: "pb.ModelProto", inputs: Values, *outputs: Values) -> Case:
        """Write the model as a case that can be run but not yet judged, which is quicker than `as_case`.

        `inputs` are those of its last data set. `outputs`, if given, are what each data set expects.
        """
        written = models.write_runnable(model, self._home)
        runs = [self._as_in_earlier_run(inputs, known) for known in self._known_earlier]
        data_sets = []
        for number, fed in enumerate([*runs, inputs]):
            data_sets.append(DataSet(f"test_data_set_{number}", fed, outputs[number] if outputs else None))
        generator = self._generators.get(_seeds(written), "")
        # These inputs are the submodel's own, so an output that they leave empty is compared by its shape.
        return replace(
            self.case, model=written, data_sets=tuple(data_sets), generated=False, generator=generator
        )

    def _as_in_earlier_run(self, inputs: Values, known: Values) -> Values:
        """Return the inputs with the values that an earlier run had. One that a search has set stays."""
        earlier = dict(inputs)
        for name in inputs.keys() & known.keys():
            if inputs[name] == self.known[name]:
                earlier[name] = known[name]
        return earlier

    def run_trusted(self, model: "pb.ModelProto", inputs: Values) -> Outcome:
        return self._run_model([self._trusted], model, inputs)[0]

    def run_case(self, cell: Cell, case: Case, timeout: float | None = None) -> Outcome:
        return self._run([cell], case, timeout)[0]

    def _run_model(
        self, cells: list[Cell], model: "pb.ModelProto", inputs: Values, timeout: float | None = None
    ) -> list[Outcome]:
        case = self.as_runnable_case(model, inputs)
        try:
            outcomes = self._run(cells, case, timeout)
        finally:
            discard(case)
        if generator := outcomes[0].generator:  # the trusted cell comes first
            self._generators[_seeds(case.model)] = generator
        return outcomes

    def _run(self, cells: list[Cell], case: Case, timeout: float | None = None) -> list[Outcome]:
        requests = [Request(cell, case, fresh=True, store=False, timeout=timeout) for cell in cells]
        outcomes = self._checker.runner.run_many(requests)
        self.missed_a_run |= any(outcome.state == "unavailable" for outcome in outcomes)
        return outcomes


def _seeds(model: Model) -> tuple[float, ...]:
    return tuple(node.seed for node in model.random_nodes)


def with_traits(case: Case, model: "pb.ModelProto") -> Case:
    """Add what judging needs to know of each output, such as its precision."""
    return replace(case, model=models.with_traits(case.model, model))


def discard(case: Case) -> None:
    """Remove the files of a case from `as_case`."""
    shutil.rmtree(Path(case.model.path).parent, ignore_errors=True)
